// A notebook that volunteers. It is code, so nothing that a campaign's owner wrote goes into it.
#include "server/site/handlers.h"
#include "spec/needs.h"

namespace potluck {
namespace {

// JSON's strings are Python's too, if they are ASCII.
std::string literal(const std::string& text) { return Json(text).dump(-1, ' ', true, Json::error_handler_t::replace); }

Json text_cell(std::string_view id, const std::string& text) {
  return {{"id", id}, {"cell_type", "markdown"}, {"metadata", Json::object()}, {"source", text}};
}

Json code_cell(std::string_view id, const std::string& code) {
  auto cell = text_cell(id, code);
  cell.update({{"cell_type", "code"}, {"execution_count", nullptr}, {"outputs", Json::array()}});
  return cell;
}

std::string introduction(bool has_wheels) {
  return format_text(
      "# Volunteer with Potluck\n\n"
      "This lends the notebook's machine to a campaign, through the PyTorch that it has. Choose a GPU if you can, "
      "and check that your provider's terms allow such work.\n\n"
      "{}Run all cells to join. Interrupt the last one to leave.",
      has_wheels ? "" : "First put Potluck's wheel, from where you trust it, in the notebook's folder. ");
}

std::string installation(const std::string& wheels) {
  return format_text(
      "import importlib, os, subprocess, sys\n\n"
      "wheels = {}\n"
      "folder = os.path.abspath(\"potluck-package\")\n"
      "pip = [sys.executable, \"-m\", \"pip\", \"install\", \"--quiet\", \"--no-index\", \"--no-deps\", "
      "\"--upgrade\"]\n"
      "done = subprocess.run(\n"
      "    [*pip, \"--only-binary=:all:\", \"--find-links\", wheels, \"--target\", folder, \"potluck>={}\"],\n"
      "    capture_output=True,\n"
      "    text=True,\n"
      ")\n"
      "assert done.returncode == 0, done.stderr\n"
      "sys.path.insert(0, folder)\n"
      "importlib.invalidate_caches()",
      literal(wheels.empty() ? "." : wheels), oldest_fitting_version);
}

std::string joining(const std::string& link, const Manifest& manifest) {
  return format_text(
      "import potluck\n\n"
      "potluck.join(\n"
      "    {},\n"
      "    name=\"\",  # if you want one shown\n"
      "{}{}"
      "    out=\"potluck-model\",\n"
      ")",
      literal(link), manifest.trust.admission == Admission::invite ? "    invite=\"YOUR-INVITATION\",\n" : "",
      manifest.data.is_local() ? "    data=\"YOUR-FILE\",\n" : "");
}

}  // namespace

Outcome get_notebook(Call& call) {
  const auto& campaign = call.tenant->campaign();
  if (campaign.manifest.data.is_own()) return refusal(404, "this campaign's model needs its owner's script.");
  const auto& wheels = call.host.options().wheels_url;
  const Json kernel{{"name", "python3"}, {"display_name", "Python 3"}, {"language", "python"}};
  const Json notebook{
      {"nbformat", 4},
      {"nbformat_minor", 5},
      {"metadata", {{"kernelspec", kernel}, {"accelerator", "GPU"}}},
      {"cells",
       Json::array({text_cell("about", introduction(!wheels.empty())), code_cell("install", installation(wheels)),
                    code_cell("join", joining(call.host.link_of(campaign.id), campaign.manifest))})}};
  auto response = HttpResponse::typed("application/x-ipynb+json", print_json(notebook, 1) + "\n");
  response.headers["Content-Disposition"] =
      format_text("attachment; filename=\"potluck-{}.ipynb\"", campaign.id.brief());
  return response;
}

}  // namespace potluck
