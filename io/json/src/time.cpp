// Dates and times, as RFC 3339 spells them.
#include <chrono>
#include <cstdint>

#include <weft/io/json.hpp>

namespace weft::json::detail {
namespace {

namespace chrono = std::chrono;

/// Any time point's distance from 1970, in nanoseconds.
__extension__ using Wide = __int128;

constexpr std::int64_t second = 1'000'000'000;
constexpr std::int64_t day = 86'400 * second;

constexpr Wide start_of(chrono::year_month_day date) {
  return Wide{chrono::sys_days(date).time_since_epoch().count()} * day;
}

constexpr Wide earliest = start_of(chrono::year(0) / 1 / 1);
constexpr Wide past_latest = start_of(chrono::year(10'000) / 1 / 1);

/// Reads a string from left to right, and refuses it at the first thing that does not belong.
class TimeReader {
 public:
  TimeReader(TapeNode node, bool date_only) : node_(node), rest_(read_string(node)), date_only_(date_only) {}

  Wide run() {
    Wide time = date();
    if (!date_only_) {
      expect("Tt ");
      time += hours_and_minutes();
      expect(":");
      // A leap second counts as the one that follows it, as on the system's clock.
      time += number(2, 60) * second;
      if (take(".")) time += fraction();
      if (!take("Zz")) {
        const bool behind = rest_.starts_with('-');
        expect("+-");
        time += behind ? hours_and_minutes() : -hours_and_minutes();
      }
    }
    if (!rest_.empty()) fail();
    return time;
  }

  [[noreturn]] void fail_too_precise() const { refuse(node_, "the time is more precise than its type"); }

 private:
  [[noreturn]] void fail() const {
    refuse(node_, date_only_ ? "expected a date such as \"2024-02-29\""
                             : "expected a time such as \"2024-02-29T12:30:00Z\"");
  }

  bool at_any(std::string_view choice) const {
    return !rest_.empty() && choice.find(rest_[0]) != std::string_view::npos;
  }

  bool at_digit() const { return !rest_.empty() && rest_[0] >= '0' && rest_[0] <= '9'; }

  bool take(std::string_view choice) {
    if (!at_any(choice)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  void expect(std::string_view choice) {
    if (!take(choice)) fail();
  }

  int number(int digits, int most) {
    int value = 0;
    for (; digits > 0; --digits, rest_.remove_prefix(1)) {
      if (!at_digit()) fail();
      value = value * 10 + (rest_[0] - '0');
    }
    if (value > most) fail();
    return value;
  }

  Wide date() {
    const chrono::year year(number(4, 9999));
    expect("-");
    const int month = number(2, 12);
    expect("-");
    const chrono::year_month_day whole = year / month / number(2, 31);
    if (!whole.ok()) refuse(node_, "there is no such day");
    return start_of(whole);
  }

  std::int64_t hours_and_minutes() {
    const std::int64_t hours = number(2, 23);
    expect(":");
    return (hours * 60 + number(2, 59)) * 60 * second;
  }

  std::int64_t fraction() {
    std::int64_t sum = 0;
    std::int64_t place = second;
    do {
      place /= 10;
      const int digit = number(1, 9);
      if (place == 0 && digit != 0) fail_too_precise();
      sum += digit * place;
    } while (at_digit());
    return sum;
  }

  TapeNode node_;
  std::string_view rest_;
  bool date_only_;
};

}  // namespace

std::int64_t read_time(TapeNode node, std::int64_t tick, std::int64_t most) {
  TimeReader reader(node, tick == day);
  const Wide time = reader.run();
  if (time % tick != 0) reader.fail_too_precise();
  if (time / tick > most || time / tick < -most - 1) refuse(node, "the time is out of its type's range");
  return static_cast<std::int64_t>(time / tick);
}

void TextWriter::time(std::int64_t count, std::int64_t tick) {
  const Wide time = Wide{count} * tick;
  if (time < earliest || time >= past_latest) refuse("the year is not from 0 to 9999");
  const auto in_day = static_cast<std::int64_t>((time - earliest) % day);
  const chrono::year_month_day date{chrono::sys_days(chrono::days(static_cast<int>((time - in_day) / day)))};

  room(sizeof R"("0000-00-00T00:00:00.000000000Z",)");
  const auto field = [&](char before, std::int64_t value, int digits) {
    *at_ = before;
    for (int i = digits; i > 0; --i, value /= 10) at_[i] = static_cast<char>('0' + value % 10);
    at_ += 1 + digits;
  };
  field('"', static_cast<int>(date.year()), 4);
  field('-', static_cast<unsigned>(date.month()), 2);
  field('-', static_cast<unsigned>(date.day()), 2);
  if (tick == day) return raw("\",");
  field('T', in_day / second / 3600, 2);
  field(':', in_day / second / 60 % 60, 2);
  field(':', in_day / second % 60, 2);
  if (std::int64_t fraction = in_day % second; fraction != 0) {
    int digits = 9;
    for (; fraction % 1000 == 0; fraction /= 1000) digits -= 3;
    field('.', fraction, digits);
  }
  raw("Z\",");
}

}  // namespace weft::json::detail
