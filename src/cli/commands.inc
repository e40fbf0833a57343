// Every command, in the order of `potluck --help`: its name, its summary, and an example of what follows the name.
// A file of this folder defines its NAME_command(). One without a summary is only for Potluck itself to run.
POTLUCK_COMMAND(demo, "Train a small model with a hub and two volunteers on this machine", "--data my-text.txt")
POTLUCK_COMMAND(init, "Write a campaign.toml for your data", "mine --template tiny --data my-text.txt")
POTLUCK_COMMAND(check, "Validate a campaign, and print its size, memory, traffic and time",
                "mine/campaign.toml --volunteers 20")
POTLUCK_COMMAND(train, "Run a campaign in one process, with no network", "mine/campaign.toml --out model")
POTLUCK_COMMAND(sweep, "Find how little traffic a campaign can train on, over a grid of recipes",
                "mine/campaign.toml --steps 10,50 --out sweep")
POTLUCK_COMMAND(hub, "Serve campaigns and their site, and print their join links", "mine/campaign.toml --dir mine/hub")
POTLUCK_COMMAND(backup, "Copy a hub's folder, even while the hub runs", "--dir mine/hub --out backup")
POTLUCK_COMMAND(restore, "Make a hub's folder from a backup, so that volunteers carry on", "backup --dir mine/hub")
POTLUCK_COMMAND(backbone, "Relay for a campaign's peers, keep a copy of it, and stand by to be its hub",
                "LINK --dir copy")
POTLUCK_COMMAND(promote, "Make a backbone the hub of a campaign whose hub is lost", "BACKBONE_LINK")
POTLUCK_COMMAND(plan, "Print and explain who computes and who aggregates", "LINK")
POTLUCK_COMMAND(join, "Help to train a campaign until it ends or you stop", "LINK --name Ada --threads 4")
POTLUCK_COMMAND(serve, "Host some blocks or experts of a model that is too large for one machine", "LINK --memory 8")
POTLUCK_COMMAND(tune, "Train your own adapters or prompt for a model that is split among hosts",
                "LINK --data my-text.txt --out mine")
POTLUCK_COMMAND(expert, "Plant a tree of experts on a finished model, offer it an expert, or undo a swap",
                "add LINK mine --niche chess --data games.txt")
POTLUCK_COMMAND(service, "Write or remove a systemd user unit that keeps volunteering", "install LINK --hours 22-7")
POTLUCK_COMMAND(doctor, "Check this machine's engine, driver, disk and proxy, and a hub", "LINK")
POTLUCK_COMMAND(conform, "Check an engine of your own against reference units", "./my-engine")
POTLUCK_COMMAND(status, "Show how a campaign stands", "LINK --json")
POTLUCK_COMMAND(export, "Save a campaign's newest model as a Hugging Face folder", "LINK --out model")
POTLUCK_COMMAND(eval, "Measure a model's loss and accuracy on some data", "model --data test.txt")
POTLUCK_COMMAND(generate, "Have a model continue a text", "model --prompt 'Once upon'")
POTLUCK_COMMAND(chat, "Talk with a model", "model --system 'Answer briefly.'")
POTLUCK_COMMAND(predict, "Have a model label rows or images", "model --data photos/")
POTLUCK_COMMAND(tokenize, "Print a text's token ids", "model --file my-text.txt")
POTLUCK_COMMAND(verify, "Check a campaign's ledger, and rebuild the weights from it", "LINK --credit")
POTLUCK_COMMAND(ban, "Shut a key out of a campaign, and take its bad work out of the model",
                "LINK KEY --reason 'Sent noise'")
POTLUCK_COMMAND(unban, "Let a banned key take part again", "LINK KEY")
POTLUCK_COMMAND(trust, "Let a key audit others' work, or make it a moderator's", "LINK KEY --moderator")
POTLUCK_COMMAND(invite, "Make or revoke an invitation to a campaign", "LINK --uses 5 --days 7")
POTLUCK_COMMAND(vouch, "Give your word for another volunteer's key", "LINK KEY --days 90")
POTLUCK_COMMAND(bind, "Bind your key to your OpenPGP key, so that its certifications count", "LINK ada@example.org")
POTLUCK_COMMAND(heal, "Take bad work out of a model, and keep the honest work that followed",
                "LINK --volunteer KEY --dry-run")
POTLUCK_COMMAND(key, "Show, export or import your key, or replace a hub's or an owner's", "export my.key")
POTLUCK_COMMAND(publish, "Prepare a campaign here, upload it, and start it on somebody's hub",
                "mine/campaign.toml --to https://example.org")
POTLUCK_COMMAND(login, "Print a one-time link that signs a browser in to a hub", "https://example.org")
POTLUCK_COMMAND(inspect, "Check a campaign's manifest and data, and try one unit", "LINK --all")
POTLUCK_COMMAND(pledge, "Promise a campaign some GPU-hours", "LINK --hours 20")
POTLUCK_COMMAND(endorse, "Sign your word that a campaign is what it claims to be", "LINK --comment 'I read the data.'")
POTLUCK_COMMAND(withdraw, "Erase your name from a campaign", "LINK")
POTLUCK_COMMAND(pause, "Have a campaign lease no more work for now", "LINK")
POTLUCK_COMMAND(resume, "Let a paused campaign go on", "LINK")
POTLUCK_COMMAND(extend, "Raise a campaign's goal, even after its end", "LINK --tokens 50000000")
POTLUCK_COMMAND(end, "End a campaign now, with a final release", "LINK")
POTLUCK_COMMAND(amend, "Change a campaign's story, learning rate, batch or traffic, or add data",
                "LINK --learning-rate 0.001")
POTLUCK_COMMAND(operate, "Approve, suspend or remove a campaign on your hub", "LINK approve")
POTLUCK_COMMAND(completion, "Print the script that completes commands in your shell", "bash")
POTLUCK_COMMAND(prepare, "", "")
