#include <gtest/gtest.h>
#include <rjcheck.h>

#include <chrono>
#include <fstream>
#include <future>
#include <iterator>
#include <string>
#include <vector>

namespace {

struct Answer {
  explicit Answer(rjcheck_report *report)
      : status(rjcheck_report_status(report)), text(rjcheck_report_text(report)), json(rjcheck_report_json(report)) {
    rjcheck_report_free(report);
  }
  rjcheck_status status;
  std::string text, json;
};

void Expect(rjcheck_report *report, rjcheck_status status, const std::string &part) {
  Answer answer(report);
  EXPECT_EQ(answer.status, status) << answer.text;
  EXPECT_NE(answer.text.find(part), std::string::npos) << answer.text;
  EXPECT_NE(answer.json.find(status == RJCHECK_BAD_INPUT ? "\"error\"" : "\"verdict\""), std::string::npos);
}

std::vector<uint8_t> Twin(const std::string &name) {
  std::ifstream file(TWINS "/hip_lds/" + name + ".hsaco", std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

struct Api : testing::Test {
  ~Api() override { rjcheck_session_free(session); }
  rjcheck_session *session = rjcheck_session_new(nullptr, nullptr);
};

TEST_F(Api, PairsTakeDeadStateAndPreconditions) {
  const char *b0 = "s_mov_b32 s1, s0", *a0 = "s_and_b32 s1, s0, 0xff";
  Expect(rjcheck_pair_text(session, b0, a0, "scc", nullptr), RJCHECK_REFUTED, "s1 differs");
  Expect(rjcheck_pair_text(session, b0, a0, nullptr, "s0<256"), RJCHECK_REFUTED, "scc differs");
  Expect(rjcheck_pair_text(session, b0, a0, "scc", "s0<256, m0=0"), RJCHECK_PROVED, "requires");
}

TEST_F(Api, AnEmptySideMayBeNull) {
  const uint32_t nop = 0xbf800000;
  Expect(rjcheck_pair_words(session, &nop, 1, nullptr, 0, nullptr, nullptr), RJCHECK_PROVED, "PROVED");
}

TEST_F(Api, RulesObjectsAndScans) {
  Expect(rjcheck_rule(session, "s_clause"), RJCHECK_PROVED, "PROVED s_clause");
  auto b0 = Twin("b0"), good = Twin("good-inline"), bad = Twin("bad-ds-offset");
  Expect(rjcheck_object(session, b0.data(), b0.size(), good.data(), good.size(), nullptr), RJCHECK_PROVED, "kernels");
  Expect(rjcheck_object(session, b0.data(), b0.size(), bad.data(), bad.size(), nullptr), RJCHECK_REFUTED, "value");
  Expect(rjcheck_scan(session, b0.data(), b0.size()), RJCHECK_REFUTED, "A0 cannot run");
  Expect(rjcheck_scan(session, good.data(), good.size()), RJCHECK_PROVED, "A0 can run");
}

TEST_F(Api, BadInputIsAReport) {
  auto b0 = Twin("b0");
  const uint32_t word = 0;
  Expect(rjcheck_rule(nullptr, "s_clause"), RJCHECK_BAD_INPUT, "session is null");
  Expect(rjcheck_rule(session, nullptr), RJCHECK_BAD_INPUT, "rule is null");
  Expect(rjcheck_rule(session, "\xff"), RJCHECK_BAD_INPUT, "rule: invalid utf-8");
  Expect(rjcheck_pair_text(session, "v_nop", "v_nope", nullptr, nullptr), RJCHECK_BAD_INPUT, "A0:1:1");
  Expect(rjcheck_pair_text(session, "v_nop", "v_nop", "w3", nullptr), RJCHECK_BAD_INPUT, "dead: `w3`");
  Expect(rjcheck_pair_words(session, nullptr, 2, &word, 1, nullptr, nullptr), RJCHECK_BAD_INPUT, "b0 is null");
  Expect(rjcheck_pair_words(session, &word, 1, &word, SIZE_MAX, nullptr, nullptr), RJCHECK_BAD_INPUT, "a0");
  Expect(rjcheck_object(session, b0.data(), b0.size(), b0.data(), 100, nullptr), RJCHECK_BAD_INPUT, "A0: ");
  Expect(rjcheck_object(session, b0.data(), b0.size(), b0.data(), b0.size(), "nil"), RJCHECK_BAD_INPUT, "nil");
  Expect(rjcheck_scan(session, b0.data(), 100), RJCHECK_BAD_INPUT, "input 0");
  EXPECT_EQ(Answer(nullptr).status, RJCHECK_BAD_INPUT);
}

TEST(Settings, AreAppliedOrRefused) {
  rjcheck_report *error = nullptr;
  EXPECT_EQ(rjcheck_session_new(R"({"alow": []})", &error), nullptr);
  Expect(error, RJCHECK_BAD_INPUT, "alow");
  EXPECT_EQ(rjcheck_session_new("{", nullptr), nullptr);

  rjcheck_session *session = rjcheck_session_new(R"({"allow": ["nan-payload"], "threads": 1})", &error);
  EXPECT_EQ(error, nullptr);
  Expect(rjcheck_pair_text(session, "v_add_f32 v0, v1, v2", "v_add_f32 v0, v2, v1", nullptr, nullptr), RJCHECK_PROVED,
         "nan-payload");
  rjcheck_session_free(session);
}

TEST_F(Api, AnotherThreadCanCancel) {
  auto check = std::async(std::launch::async, [&] {
    // To prove this, z3 would have to show that 2^61 - 1 has no factors.
    const char *b0 = "s_mul_hi_u32 s2, s0, s1\ns_mul_i32 s3, s0, s1\ns_xor_b32 s2, s2, 0x1fffffff\ns_or_not1_b32 s2, s2, s3";
    return rjcheck_pair_text(session, b0, "s_cmp_eq_u32 0, 0", "s2,s3", nullptr);
  });
  while (check.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready) rjcheck_session_cancel(session);
  Expect(check.get(), RJCHECK_UNDECIDED, "cancelled");
  Expect(rjcheck_rule(session, "s_clause"), RJCHECK_PROVED, "PROVED");
}

} // namespace
