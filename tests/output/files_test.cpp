#include <doctest/doctest.h>

#include <set>
#include <thread>

#include <ranklap/output/destination.hpp>

#include "support/scratch.hpp"

namespace {

using namespace ranklap::detail;
using Names = std::vector<std::string>;

Errno write(const std::string& path, const std::string& text,
            IfExists mode = IfExists::keep_as_backup) {
  FileWriter file{path, mode};
  file.write(text);
  return file.finish();
}

TEST_CASE("another writer's file is kept as a numbered backup, and a writer's own is replaced") {
  const Scratch scratch;
  const Identity self{scratch / ""};
  OwnFiles own;
  CHECK(write(scratch / "r", "first") == 0);
  CHECK(write_output({-1, scratch / "r"}, "second", own, self));
  CHECK(write_output({-1, scratch / "r"}, "second again", own, self));
  CHECK(write(scratch / "r", "third") == 0);
  CHECK(write_output({-1, scratch / "r"}, "fourth", own, self));
  CHECK(scratch.names() == Names{"r", "r.~1~", "r.~2~", "r.~3~"});
  CHECK(Names{scratch.read("r.~1~"), scratch.read("r.~2~"), scratch.read("r.~3~"),
              scratch.read("r")} == Names{"first", "second again", "third", "fourth"});
}

TEST_CASE("appending and overwriting leave no backup") {
  const Scratch scratch;
  CHECK(write(scratch / "r", "old") == 0);
  CHECK(write(scratch / "r", "a", IfExists::overwrite) == 0);
  CHECK(write(scratch / "r", "b", IfExists::append) == 0);
  CHECK(scratch.names() == Names{"r"});
  CHECK(scratch.read("r") == "ab");
}

struct stat status_of(const std::string& path) {
  struct stat status {};
  REQUIRE(stat(path.c_str(), &status) == 0);
  return status;
}

mode_t mode_of(const std::string& path) { return status_of(path).st_mode & 0777; }

TEST_CASE("a file that is replaced keeps its mode, and is its owner's alone until it is whole") {
  for (const IfExists way : {IfExists::overwrite, IfExists::keep_as_backup}) {
    for (const mode_t mode : {0600U, 0640U, 0444U, 0666U}) {
      const Scratch scratch;
      CHECK(write(scratch / "r", "old") == 0);
      REQUIRE(chmod((scratch / "r").c_str(), mode) == 0);
      {
        FileWriter file{scratch / "r", way};
        file.write("new");
        CHECK(mode_of(scratch / scratch.names().front()) == 0600);
        CHECK(file.finish() == 0);
      }
      CHECK(scratch.read("r") == "new");
      for (const std::string& name : scratch.names()) CHECK(mode_of(scratch / name) == mode);
    }
  }
}

TEST_CASE("a file for its owner alone stays so, whatever it replaces") {
  const Scratch scratch;
  CHECK(write(scratch / "r", "old") == 0);
  REQUIRE(chmod((scratch / "r").c_str(), 0644) == 0);
  CHECK(FileWriter{scratch / "r", IfExists::overwrite, Readers::owner}.finish() == 0);
  CHECK(mode_of(scratch / "r") == 0600);
}

TEST_CASE("a file that is replaced keeps its access list, and gets none from its folder") {
  const Scratch scratch;
  // The owner may read and write, user 1234 may read, and the group and the others may not.
  const std::array<std::uint32_t, 11> list{2,   0x60001, ~0U, 0x40002, 1234, 0x4,
                                           ~0U, 0x40010, ~0U, 0x20,    ~0U};
  const auto list_size = [&](const char* name) {
    return getxattr((scratch / name).c_str(), "system.posix_acl_access", nullptr, 0);
  };
  for (const char* name : {"with", "without"}) CHECK(write(scratch / name, "old") == 0);
  setxattr((scratch / "with").c_str(), "system.posix_acl_access", list.data(), sizeof list, 0);
  const ssize_t size = list_size("with");  // It is -1 where the file system has no such lists.
  CHECK(write(scratch / "with", "new", IfExists::overwrite) == 0);
  CHECK(list_size("with") == size);
  setxattr((scratch / "").c_str(), "system.posix_acl_default", list.data(), sizeof list, 0);
  CHECK(write(scratch / "without", "new", IfExists::overwrite) == 0);
  CHECK(list_size("without") == -1);
}

// Only root can give a file away, or act as another user.
void check_owners_and_groups() {
  constexpr uid_t other = 1234;
  const Scratch scratch;
  const std::string path = scratch / "r";
  CHECK(write(path, "old") == 0);
  REQUIRE(chown(path.c_str(), other, other) == 0);
  REQUIRE(chmod(path.c_str(), 0664) == 0);
  CHECK(write(path, "by root", IfExists::overwrite) == 0);
  CHECK((status_of(path).st_uid == other && status_of(path).st_gid == other));
  REQUIRE(chmod((scratch / "").c_str(), 0777) == 0);
  REQUIRE(seteuid(other) == 0);
  CHECK(write(path, "by its owner, who is not in its group", IfExists::overwrite) == 0);
  REQUIRE(seteuid(0) == 0);
  CHECK(mode_of(path) == 0644);
  CHECK(write(path, "beside it") == 0);
  CHECK(status_of(path).st_uid == 0);
}

TEST_CASE(
    "a file that is replaced keeps its group, or else gives the new one no more than others") {
  if (geteuid() == 0) check_owners_and_groups();
}

TEST_CASE("of many writers to one name at one moment, every one's data survives") {
  const Scratch scratch;
  std::vector<std::thread> writers;
  writers.reserve(8);
  for (int writer = 0; writer < 8; ++writer) {
    writers.emplace_back([&, writer] {
      for (int i = 0; i < 20; ++i) write(scratch / "r", std::to_string(100 * writer + i));
    });
  }
  for (std::thread& writer : writers) writer.join();
  std::set<std::string> contents;
  for (const std::string& name : scratch.names()) contents.insert(scratch.read(name));
  CHECK(scratch.names().size() == 160);
  CHECK(contents.size() == 160);
  CHECK(contents.count("") == 0);
}

TEST_CASE("a symbolic link is followed and stays, even one whose target is not there yet") {
  const Scratch scratch;
  REQUIRE(symlink("deep/target", (scratch / "link").c_str()) == 0);
  CHECK(write(scratch / "link", "one") == 0);
  CHECK(write(scratch / "link", "two") == 0);
  CHECK(follow_links(scratch / "link") == scratch / "deep/target");
  CHECK(scratch.read("deep/target") == "two");
  CHECK(scratch.read("deep/target.~1~") == "one");
}

TEST_CASE("a pipe is written as it is, and one with no reader fails at once") {
  const Scratch scratch;
  REQUIRE(mkfifo((scratch / "pipe").c_str(), 0600) == 0);
  CHECK(write(scratch / "pipe", "lost") == ENXIO);
  const int reader = open((scratch / "pipe").c_str(), O_RDONLY | O_NONBLOCK);
  CHECK(write(scratch / "pipe", "data") == 0);
  std::string got(4, '\0');
  CHECK(read(reader, got.data(), got.size()) == 4);
  CHECK(got == "data");
  CHECK(scratch.names() == Names{"pipe"});

  FileWriter file{scratch / "pipe", IfExists::keep_as_backup};
  close(reader);
  file.write("the reader has gone");
  CHECK(file.finish() == EPIPE);  // and no SIGPIPE
}

TEST_CASE("checking an unwritable path names the cause and leaves nothing") {
  const Scratch scratch;
  CHECK(write(scratch / "file", "") == 0);
  CHECK(check_writable(scratch / "new/folders/r") == 0);
  CHECK(check_writable(scratch / "file/r") == ENOTDIR);
  CHECK(check_writable(scratch / "") == EISDIR);
  CHECK(scratch.names() == Names{"file"});
}

TEST_CASE("placeholders expand, and separate ranks get their number into the name") {
  Identity self{"/start"};
  self.set_rank(3, 8);
  const auto path = [&](const char* output, bool separate) {
    Settings settings;
    settings.set_if_new(option::output, output);
    settings.set_if_new(option::outdir, "a.b");
    return destination_of(settings, "", {self, "../sea/ice", 2, 3, separate}).path;
  };
  CHECK(path("%name%-%mpi.rank%of%mpi.world.size%-%flush%%%", true) ==
        "/start/a.b/_._sea_ice-3of8-2%");
  CHECK(path("/%host%/%pid%", false) == concat({"/", self.host, "/", std::to_string(getpid())}));
  CHECK(path("r.tar.txt", true) == "/start/a.b/r.tar.rank3.txt");
  CHECK(path("r", true) == "/start/a.b/r.rank3");
}

}  // namespace
