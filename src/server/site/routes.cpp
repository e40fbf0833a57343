// Every route of the API, with who may call it and how large its body may be.
#include "server/site/handlers.h"

namespace potluck {

std::span<const ApiRoute> api_routes() {
  constexpr auto message = limits::message_bytes;
  static constexpr auto routes = std::to_array<ApiRoute>({
      {"GET", "hub", Role::anyone, get_hub},
      {"GET", "openapi.json", Role::anyone, get_openapi},
      {"POST", "logins", Role::signed_in, post_login, message},
      {"POST", "session", Role::anyone, post_session, message},
      {"GET", "session", Role::anyone, get_session},
      {"DELETE", "session", Role::signed_in, delete_session},
      {"GET", "campaigns", Role::anyone, get_campaigns},
      {"GET", "campaigns/*", Role::anyone, get_campaign},
      {"DELETE", "campaigns/*", Role::hub_operator, delete_campaign},
      {"PUT", "campaigns/*/approval", Role::hub_operator, put_approval, message},
      {"GET", "campaigns/*/events", Role::anyone, get_events},
      {"GET", "campaigns/*/feed", Role::anyone, get_feed},
      {"GET", "campaigns/*/manifest", Role::anyone, get_manifest},
      {"GET", "campaigns/*/notebook.ipynb", Role::anyone, get_notebook},
      {"POST", "campaigns/*/orders", Role::signed_in, post_order, Order::text_bytes},
      {"GET", "campaigns/*/curves", Role::anyone, get_curves},
      {"GET", "campaigns/*/curves.csv", Role::anyone, get_curves_csv},
      {"GET", "campaigns/*/curves.tfevents", Role::anyone, get_tensorboard},
      {"PUT", "campaigns/*/story", Role::owner, put_story, 8 * Story::text_bytes},
      {"GET", "campaigns/*/picture", Role::anyone, get_picture},
      {"PUT", "campaigns/*/picture", Role::owner, put_picture, Story::picture_bytes},
      {"GET", "campaigns/*/supporters", Role::anyone, get_supporters},
      {"PUT", "campaigns/*/pledge", Role::signed_in, put_pledge, message},
      {"PUT", "campaigns/*/endorsement", Role::signed_in, put_endorsement, message},
      {"DELETE", "campaigns/*/endorsements/*", Role::signed_in, delete_endorsement},
      {"GET", "campaigns/*/volunteers", Role::anyone, get_volunteers},
      {"GET", "campaigns/*/volunteers.csv", Role::anyone, get_volunteers_csv},
      {"GET", "campaigns/*/volunteers/*", Role::anyone, get_volunteer},
      {"GET", "campaigns/*/volunteers/*/badge.svg", Role::anyone, get_volunteer_badge},
      {"GET", "campaigns/*/badge.svg", Role::anyone, get_campaign_badge},
      {"GET", "campaigns/*/showcase", Role::anyone, get_showcase},
      {"GET", "campaigns/*/examples/*", Role::anyone, get_example},
      {"GET", "campaigns/*/releases", Role::anyone, get_releases},
      {"GET", "campaigns/*/releases/*/model.tar", Role::anyone, get_archive},
      {"GET", "campaigns/*/tree", Role::anyone, get_tree},
      {"POST", "campaigns/*/try", Role::anyone, post_try, Story::picture_bytes},
      {"POST", "drafts", Role::signed_in, post_draft, message},
      {"GET", "drafts/*", Role::signed_in, get_draft},
      {"DELETE", "drafts/*", Role::signed_in, delete_draft},
      {"PUT", "drafts/*/file", Role::signed_in, put_file, upload_part_bytes},
      {"POST", "drafts/*/preparation", Role::signed_in, post_preparation, message},
      {"POST", "drafts/*/launch", Role::signed_in, post_launch, message},
  });
  return routes;
}

}  // namespace potluck
