#include <doctest/doctest.h>

#include <random>

#include <ranklap/runtime/command_line.hpp>

#include "support/scratch.hpp"

namespace {

using namespace ranklap::detail;
using Words = std::vector<std::string>;

// The secret takes the place of the %, and a space parts two words.
const char* const secret_forms =
    "sshpass -p % ssh|/usr/bin/sshpass -v -p % ssh|sshpass -p% ssh|--password %|--api-key=%|"
    "A=1;API_TOKEN=%;B=2|Authorization: %|Bearer %|{\"passwd\":\"%\"}|me:%@db|--db=pg://me:%@h/d|"
    "https://%@h/repo|https://h/f?sig=%|s3://b/f?%|h/f?a=1&b=%|https://h/#%|ghp_%|-tghp_%|"
    "github_pat_%|glpat-%|--hub=hf_%|sk-%|sk-proj-%|xoxb-12-%|AKIA%|eyJ%.e30.x|id,AIza%";

const char* const ordinary_words =
    "-n|4|-p|22|in.nml|/scratch/run-7/out.nc|--dt=0.5|mlx5_0:1|^openib|self,vader,tcp|{0:4}:2:4|"
    "https://host/data/file.nc|s3://bucket/file|me@host|hf_energy_convergence.inp|ASIA_monsoon|"
    "task-0123456789abcdef0123|9fceb02d0ae598e95dc970b74767f19372d61af8|gcc/12:openmpi/4.1";

class Texts {
 public:
  explicit Texts(unsigned seed) : random_(seed) {}

  std::string secret() {
    constexpr std::string_view letters = "BCDFGHJLMNQRVWXZbcdfghjlmnqrvwxz0123456789";
    std::string text(16 + random_() % 24, ' ');
    for (char& c : text) c = letters[random_() % letters.size()];
    return text;
  }

  Words ordinary() {
    Words words(random_() % 4);
    for (std::string& word : words) word = one_of(ordinary_words);
    return words;
  }

  std::string one_of(std::string_view list) {
    const std::vector<std::string_view> words = split(list, '|');
    return std::string{words[random_() % words.size()]};
  }

 private:
  std::mt19937 random_;
};

std::string joined(const Words& words, char separator) {
  std::string text;
  for (const std::string& word : words) (text += word) += separator;
  return text;
}

std::string shown_of(const Words& arguments) {
  return command_line_text("ocean", joined({"ocean"}, '\0') + joined(arguments, '\0'));
}

TEST_CASE("no secret is recorded from a variable or from arguments, whatever stands around it") {
  for (unsigned seed = 0; seed < 1000; ++seed) {
    Texts texts{seed};
    const std::string secret = texts.secret();
    std::string form = texts.one_of(secret_forms);
    form.replace(form.find('%'), 1, secret);
    const Words before = texts.ordinary();
    Words words = before;
    for (const std::string_view word : split(form, ' ')) words.emplace_back(word);
    for (const std::string& word : texts.ordinary()) words.push_back(word);
    CAPTURE(seed);
    CAPTURE(form);
    CHECK(holds_secret("OMPI_MCA_plm_rsh_agent=" + form));
    CHECK_FALSE(contains(shown_of(words), secret));
    CHECK(starts_with(shown_of(words), shown_of(before)));
    CHECK_FALSE(contains(shown_of({"-c", form}), secret));
  }
}

TEST_CASE("the passwords of curl's and MySQL's options are not recorded") {
  for (const Words& words : {Words{"-u", "bob:word"}, Words{"-ubob:word"}, Words{"--user=bob:word"},
                             Words{"/usr/bin/mysql", "-h", "db", "-pword"}})
    CHECK_FALSE(contains(shown_of(words), "word"));
  CHECK(shown_of({"-u", "bob", "-pc_type", "lu"}) == "ocean -u bob -pc_type lu");
}

TEST_CASE("ordinary arguments and settings are recorded") {
  for (unsigned seed = 0; seed < 1000; ++seed) {
    const Words words = Texts{seed}.ordinary();
    CAPTURE(seed);
    CHECK_FALSE(contains(shown_of(words), "omitted"));
    for (const std::string& word : words) CHECK_FALSE(holds_secret("UCX_TLS=" + word));
  }
  for (const char* setting :
       {"OMP_WAIT_POLICY=passive", "LOADEDMODULES=gcc/12:libsecret/0.20:keyutils/1.6",
        "OMPI_MCA_plm_rsh_agent=ssh -p 22 : rsh", "I_MPI_ROOT=/private/intel"})
    CHECK_FALSE(holds_secret(setting));
}

}  // namespace
