#include "server/campaign_shell.h"

#include <cmath>
#include <ctime>

#include "base/priority.h"
#include "base/process.h"
#include "base/text.h"
#include "base/wording.h"
#include "protocol/routes.h"
#include "server/grower.h"
#include "server/hub_mesh.h"
#include "unit/cost.h"

namespace potluck {
namespace {

constexpr std::uint64_t order_bytes = Order::text_bytes + Order::keys_bytes;

bool takes_post(std::string_view route) {
  return route == routes::request || route == routes::contribution || route == routes::part || route == routes::order ||
         route == routes::upload || route == routes::uploaded || route == routes::scattered;
}

// A hub that the kernel kills for an engine's memory helps nobody.
Result<> room_for_engine(const Campaign& campaign, const ShellOptions& options, bool audits) {
  if (!options.engine) return fail(Cause::failed, "the hub runs with --no-engine");
  const auto cost = cost_of(campaign);
  const auto needed = cost.hub_memory + cost.evaluator_memory + (audits ? cost.frugal_memory : 0);
  if (needed <= usable_memory_bytes()) return {};
  return fail(Cause::failed, "an engine would take the hub to {} of memory, and it has {}", say_bytes(needed),
              say_bytes(usable_memory_bytes()));
}

// A campaign works without them, so none is a reason not to serve it.
std::shared_ptr<HubMesh> start_mesh(const std::shared_ptr<CampaignFolder>& folder, const MeshOptions& options) {
  const auto mesh =
      allows_peer_links(folder->campaign.manifest).and_then([&] { return HubMesh::start(folder, options); });
  if (!mesh) {
    log_warning(format_text("campaign {} has no peer links: {}", folder->campaign.id.brief(), mesh.error().message));
    return nullptr;
  }
  folder->recall = [bucket = folder->recall, weak = std::weak_ptr(*mesh)](const BlobHash& hash) {
    const auto peers = weak.lock();
    Result<Bulk> recalled = peers ? peers->recall(hash) : fail(Cause::missing, "there is no blob {}", hash.brief());
    if (recalled || !bucket) return recalled;
    return bucket(hash);
  };
  return *mesh;
}

unsigned http_status(std::optional<RefusalCode> refused) {
  if (!refused) return 200;
  switch (*refused) {
    case RefusalCode::malformed:
    case RefusalCode::truncated:
    case RefusalCode::not_finite:
      return 400;
    case RefusalCode::bad_signature:
    case RefusalCode::never_leased:
    case RefusalCode::banned:
    case RefusalCode::not_admitted:
    case RefusalCode::not_allowed:
      return 403;
    case RefusalCode::needs_stamp:
      return 429;
    case RefusalCode::oversized:
      return 413;
    case RefusalCode::paused:
    case RefusalCode::busy:
      return 503;
    default:
      return 409;
  }
}

}  // namespace

CampaignShell::Books::Books(std::shared_ptr<const CampaignFolder> opened, LedgerDb database, Stepper stepper,
                            const ShellOptions& options)
    : folder(std::move(opened)),
      ledger(std::move(database)),
      offload(options.bucket ? std::make_unique<Offload>(*folder, *options.bucket) : nullptr),
      blobs(folder->blobs(), offload.get()),
      deposits(folder->campaign, folder->scratch_path() / "deposits"),
      keeper(std::move(stepper), folder->key, ledger, blobs, &deposits.blobs()) {}

Result<std::unique_ptr<CampaignShell>> CampaignShell::open(HttpServer& server, const fs::path& path,
                                                           const ShellOptions& options) {
  const auto with_remedy = std::bind_front(CampaignFolder::with_remedy, path);
  const auto folder = std::make_shared<CampaignFolder>(TRY(CampaignFolder::open(path)));
  remove_quietly(folder->scratch_path());
  if (options.bucket) folder->recall = recall_from(*options.bucket, folder->campaign.id, folder->scratch_path());
  auto mesh = options.mesh ? start_mesh(folder, *options.mesh) : nullptr;
  auto stepper = TRY(folder->new_stepper(options.threads));
  auto ledger = TRY(LedgerDb::open(folder->ledger_path(), Database::Mode::write).transform_error(with_remedy));
  auto books = std::make_unique<Books>(folder, std::move(ledger), std::move(stepper), options);
  books->mesh = std::move(mesh);
  auto recovered = TRY(books->keeper.recover().transform_error(with_remedy));
  if (recovered.chain.head().hub != books->folder->key.public_key<HubKey>()) {
    return fail(Cause::failed,
                "hub.key is not this campaign's key. Restore it from a backup, or make a new one with `potluck key "
                "replace-hub`.");
  }
  if (folder->campaign.graph.model.hosted) {
    if (!options.mesh) log_warning("nobody can train it without --peer-port, as its experts are on hosts");
    books->experts = TRY(HubExperts::open(folder->campaign, folder->key, recovered.chain, folder->experts_path(),
                                          folder->scratch_path()));
  }
  auto reader = TRY(LedgerDb::open(books->folder->ledger_path(), Database::Mode::read));
  if (books->offload) books->offload->start();
  return std::make_unique<CampaignShell>(server, std::move(books), std::move(recovered), std::move(reader), options);
}

CampaignShell::CampaignShell(HttpServer& server, std::unique_ptr<Books> books, Recovered recovered, LedgerDb reader,
                             const ShellOptions& options)
    : server_(server),
      books_(std::move(books)),
      folder_(books_->folder),
      hub_(campaign(), folder_->key, std::move(recovered), unpredictable<BlobHash>(), clock_now(),
           folder_->scratch_path()),
      downloads_(*folder_, std::move(reader)),
      tunnel_(folder_->key, campaign().id),
      allowance_(folder_->allowance_path(), campaign(), hub_.budget()),
      mirrors_(options.mirrors),
      engine_room_(room_for_engine(campaign(), options, false)),
      manifest_route_("blobs/" + hash_of(bytes_of(campaign().manifest_text)).hex()),
      evaluator_(*folder_, engine_room_, options.device, options.threads),
      auditor_(
          *folder_, room_for_engine(campaign(), options, true),
          {.device = options.device, .precision = campaign().manifest.training.precision, .threads = options.threads}),
      grower_(std::make_unique<Grower>(*folder_, hub_, engine_room_,
                                       EngineOptions{.device = options.device, .threads = options.threads})) {
  // Answers go first. With more cores they do anyway, and the keeper should not give way to other programs.
  if (usable_cores() == 1) keeper_thread_.post(lower_priority_a_little);
  auto* mesh = books_->mesh.get();
  if (mesh == nullptr) return;
  books_->keeper.sum_with([mesh](std::span<const Addend> addends, ExactSumWriter& writer) {
    return mesh->collector().sum(addends, writer, mesh->closing());
  });
}

CampaignShell::~CampaignShell() {
  *alive_ = false;
  if (books_->mesh) books_->mesh->close();
  for (const auto exchange : unanswered_) {
    server_.respond(exchange,
                    tunnel_.wrap(exchange, HttpResponse::text(503, "The hub is taking the campaign up again.")));
  }
}

std::uint64_t CampaignShell::max_body_bytes(std::string_view route) const {
  if (route == routes::contribution || route == routes::part) return hub_.max_contribution_bytes();
  if (route == routes::order) return order_bytes;
  if (route != routes::sealed) return limits::message_bytes;
  const auto deposit = campaign().manifest.policy.stepper == Stepping::hub ? 0 : Deposits::body_bytes;
  const auto offer = hub_.chain().ended() ? Grower::body_bytes : 0;
  return std::max({hub_.max_contribution_bytes(), order_bytes, deposit, offer}) + SealedCall::overhead_bytes;
}

void CampaignShell::handle(Exchange exchange, std::string_view route, HttpRequest request) {
  handle_tick();  // so that the budget knows of every download before this one
  unanswered_.insert(exchange);
  if (route == routes::sealed && request.method == "POST") {
    handle_sealed(exchange, request.body);
  } else if (campaign().manifest.trust.is_private() && route != routes::terms) {
    respond(exchange, HttpResponse::text(401, "This campaign is private."));
  } else if (request.method == "POST" && takes_post(route)) {
    handle_post(exchange, route, std::move(request));
  } else if (request.method != "GET" && request.method != "HEAD") {
    respond(exchange, HttpResponse::text(405, "This route takes GET."));
  } else {
    handle_get(exchange, route, std::nullopt);
  }
  handle_tick();
}

void CampaignShell::handle_signed_in_order(Exchange exchange, ByteView body) {
  unanswered_.insert(exchange);
  hub_.handle_order({exchange}, body, clock_now(), true);
  handle_tick();
}

void CampaignShell::handle_hangup(Exchange exchange) {
  if (!unanswered_.contains(exchange)) return;
  hub_.handle_hangup({exchange});
  handle_tick();
}

void CampaignShell::handle_tick() {
  // No sooner, as another thread may have made this shell, and may yet drop it.
  if (books_->mesh && !books_->mesh->is_serving())
    books_->mesh->serve(on_server([this](const std::function<void(Hub&)>& task) { task(hub_); }), books_->experts);
  hub_.members().set_date(date_now());
  grower_->advance(full_);
  for (auto& action : hub_.advance(clock_now())) std::visit([this](auto& each) { perform(std::move(each)); }, action);
  allowance_.keep();
}

HttpResponse CampaignShell::charge(HttpResponse response) {
  response = charged(std::move(response), hub_);
  response.count = [alive = alive_, count = std::move(response.count)](std::uint64_t read, std::uint64_t written) {
    if (*alive) count(read, written);
  };
  return response;
}

void CampaignShell::respond(Exchange exchange, HttpResponse response) {
  unanswered_.erase(exchange);
  server_.respond(exchange, tunnel_.wrap(exchange, charge(std::move(response))));
}

void CampaignShell::handle_post(Exchange exchange, std::string_view route, HttpRequest request) {
  const Caller caller{exchange};
  const auto most = max_body_bytes(route);
  if (request.flaw == HttpRequest::Flaw::oversized || request.body.size() > most) {
    hub_.handle_unread(caller, RefusalCode::oversized,
                       format_text("it is over the limit of {}", say_count(most, "byte")));
  } else if (request.flaw == HttpRequest::Flaw::truncated) {
    hub_.handle_unread(caller, RefusalCode::truncated, "it was cut off before its end");
  } else if (route == routes::request) {
    hub_.handle_request(caller, request.body, clock_now());
  } else if (route == routes::order) {
    hub_.handle_order(caller, request.body, clock_now());
  } else if (route == routes::upload || route == routes::uploaded) {
    handle_upload(caller, route, request.body);
  } else if (route == routes::scattered) {
    handle_scattered(caller, request.body);
  } else if (route == routes::part) {
    hub_.handle_part(caller, request.body, clock_now());
  } else {
    hub_.handle_contribution(caller, std::move(request.body));
  }
}

// What is posted has a signature of its own, by which the logic judges it.
void CampaignShell::handle_sealed(Exchange exchange, ByteView body) {
  auto call = tunnel_.open(exchange, body);
  if (!call) return respond(exchange, HttpResponse::text(400, "That is not sealed for this hub's key."));
  if (takes_post(call->route)) return handle_post(exchange, call->route, {.body = std::move(call->body)});
  if (const auto refusal = hub_.members().refusal_of(call->caller); refusal && campaign().manifest.trust.is_private()) {
    return respond(exchange, HttpResponse::text(401, refusal->message));
  }
  if (call->route == routes::deposit) return respond(exchange, take_deposit(*call));
  if (call->route == routes::offer && withheld_but_ == nullptr)
    return respond(exchange, grower_->handle(call->caller, call->body));
  handle_get(exchange, call->route, call->caller);
}

HttpResponse CampaignShell::take_deposit(const SealedCall& call) {
  if (!hub_.awaits_step_from(call.caller)) return HttpResponse::text(409, "The hub awaits no step from this key.");
  const auto taken = books_->deposits.take(call.body, hub_.chain().round());
  if (taken) return {};
  log_warning(format_text("refused a part of trusted key {}'s step: {}", call.caller.brief(), taken.error().message));
  return HttpResponse::text(taken.error().cause == Cause::disk ? 507 : 400, taken.error().message);
}

HttpResponse CampaignShell::get(std::string_view route, std::optional<VolunteerKey> caller) {
  if (withheld_but_ != nullptr && route.starts_with("blobs/") && route != manifest_route_) {
    const bool let_in = caller && (withheld_but_->contains(*caller) || caller->bytes == hub_.chain().owner().bytes);
    if (!let_in) return HttpResponse::text(caller ? 403 : 401, "its operator has not approved this campaign");
  }
  return downloads_.get(route, hub_, caller);
}

void CampaignShell::perform(Answer answer) {
  HttpResponse response{.status = http_status(answer.refused), .body = std::move(answer.body)};
  if (answer.retry_seconds) response.headers["Retry-After"] = format_text("{:.0f}", std::ceil(*answer.retry_seconds));
  respond(answer.caller.value, counted(std::move(response), hub_));
}

void CampaignShell::perform(Job job) {
  const auto done = on_server([this](const JobOutcome& outcome) {
    hub_.handle_done(outcome, clock_now());
    if (books_->offload && outcome.deed && outcome.deed->entry.has_checkpoint())
      books_->offload->tidy(outcome.deed->entry.round);
    if (const auto* round = outcome.deed ? std::get_if<RoundDetails>(&outcome.deed->details) : nullptr;
        round != nullptr && books_->mesh) {
      books_->mesh->secure_audits(*round);
    }
    // A hub may keep many finished campaigns.
    if (!outcome.deed || !hub_.chain().ended()) return;
    evaluator_.rest();
    auditor_.rest();
  });
  keeper_thread_.post([this, done, job = std::move(job)] {
    books_->blobs.keep_local(std::holds_alternative<DraftJob>(job));
    done(books_->keeper.run(job));
  });
}

void CampaignShell::perform(Evaluate evaluate) {
  const auto done = on_server([this](const Result<Evaluation>& evaluation) { hub_.handle_evaluation(evaluation); });
  const auto awaited = is_over(campaign().manifest, hub_) ? books_->experts : nullptr;
  keeper_thread_.post([=, this] {
    evaluator_.start(evaluate.round, std::bind_front(&Keeper::weights, &books_->keeper), awaited, done);
  });
}

void CampaignShell::perform(Examine examine) {
  auditor_.start(std::move(examine),
                 on_server([this](const Finding& finding) { hub_.handle_finding(finding, clock_now()); }));
}

void CampaignShell::perform(Inspect inspect) {
  const auto done = on_server([this, caller = inspect.caller](const Result<Inspection>& inspection) {
    hub_.handle_inspection(caller, inspection);
  });
  auditor_.start(std::move(inspect), done);
}

void CampaignShell::perform(Notice notice) const {
  if (names_itself_)
    notice.text.insert(0, format_text("{} ({}): ", printable(campaign().manifest.name), campaign().id.brief()));
  log_notice(notice);
}

}  // namespace potluck
