// What the API's routes do. web/openapi.json describes each, and routes.cpp says who may call it.
#pragma once

#include <span>

#include "base/json.h"
#include "server/site/call.h"

namespace potluck {

enum class Role { anyone, signed_in, owner, hub_operator };

struct ApiRoute {
  std::string_view method;
  std::string_view path;  // after the API's prefix. Under `campaigns/`, the first `*` is the campaign's id
  Role role;
  Outcome (*handle)(Call& call);
  std::uint64_t body_bytes = 0;
};

std::span<const ApiRoute> api_routes();

// The request's body as a record. Its errors are the visitor's to see.
template <class Record>
Result<Record> read_body(const Call& call) {
  auto record = parse_record<Record>(text_of(call.request.body), "the request", UnknownFields::refuse);
  if (!record) record.error() = {Cause::input, record.error().message + "."};
  return record;
}

// api_hub.cpp
Outcome get_hub(Call& call);
Outcome post_login(Call& call);
Outcome post_session(Call& call);
Outcome get_session(Call& call);
Outcome delete_session(Call& call);
Outcome put_approval(Call& call);
Outcome delete_campaign(Call& call);

// api_campaigns.cpp
Outcome get_campaigns(Call& call);
Outcome get_campaign(Call& call);
Outcome get_events(Call& call);
Outcome get_feed(Call& call);
Outcome get_manifest(Call& call);
Outcome post_order(Call& call);

// api_tree.cpp
Outcome get_tree(Call& call);

// api_notebook.cpp
Outcome get_notebook(Call& call);

// api_curves.cpp
Outcome get_curves(Call& call);
Outcome get_curves_csv(Call& call);
Outcome get_tensorboard(Call& call);

// api_page.cpp
Outcome put_story(Call& call);
Outcome get_picture(Call& call);
Outcome put_picture(Call& call);
Outcome get_supporters(Call& call);
Outcome put_pledge(Call& call);
Outcome put_endorsement(Call& call);
Outcome delete_endorsement(Call& call);

// api_volunteers.cpp
Outcome get_volunteers(Call& call);
Outcome get_volunteers_csv(Call& call);
Outcome get_volunteer(Call& call);
Outcome get_volunteer_badge(Call& call);
Outcome get_campaign_badge(Call& call);

// api_models.cpp
Outcome get_showcase(Call& call);
Outcome get_example(Call& call);
Outcome get_releases(Call& call);
Outcome get_archive(Call& call);
Outcome post_try(Call& call);

// api_drafts.cpp
Outcome post_draft(Call& call);
Outcome get_draft(Call& call);
Outcome delete_draft(Call& call);
Outcome put_file(Call& call);
Outcome post_preparation(Call& call);
Outcome post_launch(Call& call);

// pages.cpp
Outcome get_openapi(Call& call);

}  // namespace potluck
