#include <cmath>

#include "data/records.h"
#include "expect.h"
#include "reader/cells.h"

namespace potluck::table_test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::FloatEq;

struct Table {
  Encoding encoding;
  Batch batch;
  std::vector<Bytes> records;
};

struct TableJob {
  DataFiles keys;
  ModelSpec model{.task = Task::classify};
  const Encoding* base = nullptr;
  const Encoding* known = nullptr;  // in place of a survey
  bool labelled = true;
};

// The files are 1.csv, 2.csv and so on.
Result<Table> read(const std::vector<std::string>& texts, const TableJob& job = {}) {
  const Scratch scratch;
  for (std::size_t i = 0; i < texts.size(); ++i) scratch.write(format_text("{}.csv", i + 1), texts[i]);
  const RecordFiles files{
      .model = job.model, .keys = job.keys, .folder = scratch.path(), .names = {"*.csv"}, .labelled = job.labelled};
  Table table;
  table.encoding = job.known != nullptr ? *job.known : TRY(table_records.survey(files, job.base));
  Random random(0, Stream::augmentation);
  TRY(table_records.each_record(files, table.encoding, [&](const Record& record) {
    EXPECT_EQ(record.bytes.size(), table_records.record_bytes(table.encoding));
    table.records.push_back(copy_of(record.bytes));
    return table_records.add_to(table.batch, record.bytes, table.encoding, job.model.task, {}, random);
  }));
  return table;
}

std::string refusal(const std::string& text, const TableJob& job = {}) { return error_of(read({text}, job)); }

std::string rows_of(int count, const std::function<std::string(int)>& row) {
  std::string text;
  for (int i = 0; i < count; ++i) text += row(i) + '\n';
  return text;
}

constexpr auto clean = "net size,town,label\n1000.5,Köln,no\n,Oslo,yes\n3000.5,,no\n";

TEST(Table, NumbersAreStandardisedAndCategoriesGetAFeatureEach) {
  const auto table = must(read({clean}));
  EXPECT_THAT(table.encoding.classes, ElementsAre("no", "yes"));
  EXPECT_THAT(table.batch.values, ElementsAre(-1, 0, 1, 0, /**/ 0, 1, 0, 1, /**/ 1, 0, 0, 0));
  EXPECT_THAT(table.batch.labels, ElementsAre(0, 1, 0));
  EXPECT_EQ(table.batch.samples, 3);
}

TEST(Table, FilesAsPeopleSaveThemGiveTheSameRecords) {
  const auto expected = must(read({clean}));
  for (const auto& saved : std::vector<std::vector<std::string>>{
           {"net size;town;label\r\n1.000,5;K\xF6ln;no\r\nN/A;Oslo;yes\r\n3\xA0"
            "000,50;?;no\r\n"},
           {"sep=|\nnet size|town|label\n1000.5|Köln|no\nNaN|Oslo|yes\n3000.5|null|no"},
           {"Survey of towns,,\nMade:,2024,\n,,\nnet "
            "size,town,label\n\"$1,000.50\",Köln,no\n\n-,Oslo,yes\n3000.5,,no\n,,\n"},
           {"Towns; a survey\n\nNet_Size\t Town \tLABEL\t\n 1000.5 \tKO\u0308LN\tno\t\n\toslo\tyes\t\n3000.5\t\t "
            "No.\t\n"},
           {"net size,town,label\n1000.5,Köln,no,\n,Oslo,yes,\nnet size,town,label\n3000.5,,no,\n"},
           {"net size,town,label\n1000.5,Köln,no\n", "Label;Town;netSize\nyes;Oslo;\nno;;3000,5\n"},
           {"net size,town,label\n1000.5,Köln,no\n", ",Oslo,yes\n3000.5,,no\n"},
       }) {
    const auto table = must(read(saved));
    EXPECT_EQ(table.records, expected.records) << saved.back();
    EXPECT_EQ(table.encoding.columns[1].categories, expected.encoding.columns[1].categories);
    EXPECT_EQ(table.encoding.columns[0].mean, 2000.5);
  }
}

TEST(Table, ClassesHaveOneSpellingAndNumbersSortByValue) {
  EXPECT_THAT(must(read({"a,y\n1,dog\n2,Cat\n3,CAT \n4,Cat\n5,None\n"})).encoding.classes,
              ElementsAre("Cat", "dog", "None"));
  EXPECT_THAT(must(read({"a;y\n1;10\n2;2,0\n3;02\n4;-1\n"})).encoding.classes, ElementsAre("-1", "2", "10"));
}

TEST(Table, OtherCellsDecideBetweenDecimalsAndThousands) {
  const auto mean = [](const std::string& text) { return must(read({text})).encoding.columns[0].mean; };
  EXPECT_EQ(mean("a;y\n1.250;p\n0,5;q\n"), 625.25);
  EXPECT_EQ(mean("a;y\n1.250;p\n0.75;q\n"), 1);
  EXPECT_EQ(mean("a;b;y\n1.250;1;p\n750;0,5;q\n"), 1000);
  EXPECT_EQ(mean("a,y\n1.250,p\n2.750,q\n"), 2);
  EXPECT_THAT(refusal("a;y\n7;p\n1.250;q\n"),
              HasSubstr(R"(1.csv:3: "1.250" in column "a" may have decimals or thousands)"));
  EXPECT_THAT(refusal("a,y\n7,p\n\"1,250\",q\n"), HasSubstr("may have decimals or thousands"));
  EXPECT_THAT(refusal("a;y\n1.5;p\n2,5;q\n"), HasSubstr(R"(1.csv:3: "2,5" in column "a" does not fit)"));
}

TEST(Table, OnlyWhatIsPlainlyANumberIsOne) {
  for (const auto& [cell, value] : std::vector<std::pair<std::string, double>>{{"+1e3", 1000},
                                                                               {"\u22122.5", -2.5},
                                                                               {"(1'200)", -1200},
                                                                               {"-€3", -3},
                                                                               {"50 %", 0.5},
                                                                               {"12,34,567", 1234567}}) {
    EXPECT_EQ(parse_number(cell).with_point, value) << cell;
  }
  for (const auto* cell :
       {"inf", "1e999", "0x10", "1.2.3", "2024-01-02", "12 34", "10²", "--1", "1-", "3 kg", "e5", "$"}) {
    EXPECT_FALSE(parse_number(cell)) << cell;
  }
}

TEST(Table, WhatIsBrokenIsRefusedWithItsLine) {
  const std::string top = "a,b,y\n1,\"two\nlines\",p\n3,x,q\n";
  EXPECT_THAT(refusal(top + "5,x\n"), HasSubstr("1.csv:5: this row has 2 cells, and the table has 3"));
  EXPECT_THAT(refusal(top + "5,x,p,q\n"), HasSubstr("1.csv:5: this row has 4 cells"));
  EXPECT_THAT(refusal(top + "5,\"x,p\n6,x,q\n"), HasSubstr("1.csv:5: a quote opens here and is never closed"));
  EXPECT_THAT(refusal(top + "5,\"x,p\n6,\"x\",q\n"), HasSubstr("1.csv:5: a quote opens here and is not closed"));
  EXPECT_THAT(refusal(top + "five,x,p\n"), AllOf(HasSubstr("1.csv:5: \"five\""), HasSubstr("`categorical`")));
  EXPECT_THAT(refusal(top + "1e200,x,p\n"), HasSubstr("over the limit"));
  EXPECT_THAT(refusal(top + "5,x,NA\n"), HasSubstr("1.csv:5: this row has no label"));
  EXPECT_THAT(refusal(top + "Total,,\n"), HasSubstr("1.csv:5: this row holds totals"));
  EXPECT_THAT(refusal("b,a,y\nx,1,0\nz,2,1\nTOTAL:,3,1\n"), HasSubstr("1.csv:4: this row holds totals"));
  EXPECT_THAT(refusal("a,a,y\n1,2,p\n"), HasSubstr("two columns are headed \"a\""));
  EXPECT_THAT(refusal("a,b\n1,p\n"), HasSubstr(R"(set `label` to the column to predict. Its columns are "a", "b")"));
  EXPECT_THAT(refusal("name,2019,2020\n7,1,2\n", {.keys = {.label = "2020"}}), HasSubstr("`header = true`"));
  EXPECT_THAT(refusal(top, {.keys = {.ignore = {"c"}}}), HasSubstr("no column \"c\", which `ignore` names"));
  EXPECT_THAT(refusal("a,y\n1,p\n2,P\n"), HasSubstr("the same label"));
  EXPECT_THAT(error_of(read({top, "a,y\n1,p\n"})), HasSubstr("2.csv has no column \"b\""));
}

TEST(Table, IdsTextAndMeasurementsNeverBecomeCategoriesUnasked) {
  const auto names = "who,a,y\n" + rows_of(50, [](int i) { return format_text("p{},{},{}", i, i % 7, i % 2); });
  EXPECT_THAT(refusal(names), AllOf(HasSubstr("50 different values"), HasSubstr("`ignore`")));
  EXPECT_EQ(must(read({names}, {.keys = {.ignore = {"1"}}})).batch.values.size(), 50);
  EXPECT_EQ(must(read({names}, {.keys = {.categorical = {"WHO", "a"}}})).batch.values.size(), 50 * 57);
  EXPECT_THAT(refusal("a,y\n" + rows_of(5000, [](int i) { return format_text("p{},{}", i, i % 2); })),
              HasSubstr("1.csv:1002: "));
  EXPECT_THAT(refusal("a,y\n" + rows_of(200, [](int i) { return format_text("{} kg,{}", i % 30, i % 2); })),
              HasSubstr("Remove any units"));
  EXPECT_THAT(refusal("a,y\n" + rows_of(50, [](int i) { return format_text("{},{}.5", i % 7, i); })),
              HasSubstr("regress"));
}

TEST(Table, AnswersAreStandardised) {
  const TableJob job{.model = {.task = Task::regress}};
  const auto table = must(read({"a,target\n5,10\n5,30\n"}, job));
  EXPECT_THAT(table.batch.answers, ElementsAre(FloatEq(-1), FloatEq(1)));
  EXPECT_THAT(table.batch.values, ElementsAre(0, 0));
  EXPECT_EQ(table.encoding.columns[1].mean, 20);
  EXPECT_THAT(refusal("a,target\n5,10\n5,lots\n", job), HasSubstr("1.csv:3: \"lots\""));
}

TEST(Table, NewFilesAreReadAsTheTrainingDataWas) {
  const auto known = must(read({clean})).encoding;
  const TableJob predict{.known = &known, .labelled = false};
  for (const auto* text :
       {"TOWN,note,net size\noslo,x,4000.5\n", "4000.5,Oslo\n", "4000.5,Oslo,\n", "4000.5,Oslo,new\n"}) {
    const auto table = must(read({text}, predict));
    EXPECT_THAT(table.batch.values, ElementsAre(2, 0, 0, 1)) << text;
    EXPECT_TRUE(table.batch.labels.empty());
  }
  testing::internal::CaptureStderr();
  EXPECT_THAT(must(read({"2000.5,Rome\n"}, predict)).batch.values, ElementsAre(0, 0, 0, 0));
  EXPECT_THAT(testing::internal::GetCapturedStderr(), AllOf(HasSubstr("never saw"), HasSubstr("\"Rome\"")));
  EXPECT_THAT(refusal("1,Oslo,maybe\n", {.known = &known}), HasSubstr("not one of the model's classes"));
  EXPECT_THAT(refusal("1,Oslo\n", {.known = &known}), HasSubstr("has 2 columns, and the training data has 3"));
  const auto label_first = must(read({"y,a,b\np,1,2\nq,3,4\n"})).encoding;
  EXPECT_FALSE(read({",1,\n"}, {.known = &label_first, .labelled = false}));
}

TEST(Table, ABaseModelKeepsItsInputsAndANewHeadGetsNewClasses) {
  const auto base = must(read({clean})).encoding;
  const std::string text = "town,net size,grade\nOslo,3000.5,b\nOslo,3000.5,a\n";
  const ModelSpec new_head{.task = Task::classify, .new_head = true};
  const auto table = must(read({text}, {.keys = {.label = "grade"}, .model = new_head, .base = &base}));
  EXPECT_THAT(table.encoding.classes, ElementsAre("a", "b"));
  EXPECT_THAT(table.batch.values, ElementsAre(1, 0, 0, 1, 1, 0, 0, 1));
  EXPECT_THAT(refusal(text, {.keys = {.label = "grade"}, .base = &base}), HasSubstr("`new_head = true`"));
  EXPECT_THAT(refusal(text, {.keys = {.label = "town"}, .model = new_head, .base = &base}), HasSubstr("as an input"));
  EXPECT_THAT(must(read({"1,Oslo,yes\n"}, {.base = &base})).batch.labels, ElementsAre(1));
}

TEST(Table, AStrangersRecordCannotReachOutOfRange) {
  auto table = must(read({clean}));
  Random random(0, Stream::augmentation);
  for (std::size_t at = 0; at < table.records[0].size(); at += sizeof(float)) {
    for (const float forged : {NAN, INFINITY, 1e30F}) {
      auto record = table.records[0];
      std::memcpy(&record[at], &forged, sizeof forged);
      EXPECT_FALSE(table_records.add_to(table.batch, record, table.encoding, Task::classify, {}, random)) << at;
    }
  }
  EXPECT_EQ(table.batch.values.size(), 12);
}

TEST(Table, BreastCancerDataHasNoHeaderAndAnId) {
  const auto file = shared_data() / "tables/wdbc.data";
  if (!std::filesystem::exists(file)) GTEST_SKIP() << "the shared data is absent";
  const std::string text(std::istreambuf_iterator<char>(std::ifstream(file).rdbuf()), {});
  const auto table = must(read({text}, {.keys = {.label = "2", .ignore = {"1"}}}));
  EXPECT_THAT(table.encoding.classes, ElementsAre("B", "M"));
  EXPECT_EQ(table.batch.values.size(), 569 * 30);
  EXPECT_EQ(std::ranges::count(table.batch.labels, 1), 212);
  testing::internal::CaptureStderr();
  must(read({text}, {.keys = {.label = "2"}}));
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("add them to `ignore`: \"1\"\n"));
}

}  // namespace
}  // namespace potluck::table_test
