"""Models larger than one machine."""

from bench import expert_servers, mixtures, splitting, trees

ROWS = {
    "mnist": mixtures.mnist,
    "delay": mixtures.delay,
    "language": mixtures.language,
    "server": expert_servers.server,
    "tree": trees.tree,
    "routing": trees.routing,
    "split": splitting.split,
}
