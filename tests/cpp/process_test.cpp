#include "base/process.h"

#include "expect.h"

namespace potluck {
namespace {

// It runs twice: the second time under another name, which it can delete.
TEST(ChildProcesses, AProgramWhoseFileIsGoneCanStillStartItself) {
  const auto program = own_program();
  const std::string only_this = "--gtest_filter=ChildProcesses.AProgramWhoseFileIsGone*";
  if (program.extension() == ".doomed") {
    fs::remove(program);
    EXPECT_EQ(must(ChildProcess::start({.command = {own_program(), only_this, "--gtest_list_tests"}})).wait(), 0);
    return;
  }
  const fs::path other = format_text("{}.{}.doomed", program.string(), ::getpid());
  fs::copy_file(program, other, fs::copy_options::overwrite_existing);
  EXPECT_EQ(must(ChildProcess::start({.command = {other, only_this}})).wait(), 0);
  EXPECT_FALSE(fs::remove(other));
}

}  // namespace
}  // namespace potluck
