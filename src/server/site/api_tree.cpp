// The tree of experts, a level at a time.
#include "server/site/handlers.h"
#include "server/site/site.h"
#include "tree/niche_tree.h"

namespace potluck {

Outcome get_tree(Call& call) {
  const auto root = call.tenant->hub().chain().tree();
  if (!root) return json_response({{"below", 0}, {"children", Json::array()}});
  auto path = TRY(NichePath::parse(call.request.parameter("niche").value_or("")));
  const auto view_of = [](const Niche& niche) {
    return Json{{"name", niche.name},
                {"author", niche.author.hex()},
                {"loss", niche.loss},
                {"before", niche.before},
                {"below", niche.below}};
  };
  return call.offload(call.site.reading, [=, folder = call.tenant->shell->folder()](const std::stop_token&) -> Outcome {
    auto blobs = folder->blobs();
    const NicheTree tree(blobs, *root);
    const auto line = TRY(tree.follow(path));
    if (line.size() <= path.names.size()) return no_such("niche");
    auto children = Json::array();
    for (const auto branch = TRY(tree.children_of(line.back())); const auto& child : branch.niches)
      children.push_back(view_of(child));
    return json_response({{"below", line.back().below}, {"children", children}});
  });
}

}  // namespace potluck
