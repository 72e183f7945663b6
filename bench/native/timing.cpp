// Reads a row count and then rows of "subject time first second x". For each model name that follows, prints the
// minimum time of five fits in seconds, and the fit's objective value.
#include <chrono>
#include <iostream>

#include <longcop/longcop.hpp>

int main() {
  namespace lc = longcop::arrays;
  std::size_t row_count;
  std::cin >> row_count;
  std::vector<std::int64_t> subject(row_count);
  std::vector<double> time(row_count), first_response(row_count), second_response(row_count), columns(3 * row_count, 1);
  for (std::size_t i = 0; i < row_count; ++i) {
    std::cin >> subject[i] >> time[i] >> first_response[i] >> second_response[i] >> columns[3 * i + 2];
    columns[3 * i + 1] = time[i];
  }
  const lc::Table x = lc::Table::by_rows(columns, 3), z{x.data, x.rows, 2, 3, 1};
  std::cout.precision(17);
  for (std::string model; std::cin >> model;) {
    double min_seconds = longcop::kInfinity, objective = 0;
    for (int repetition = 0; repetition < 5; ++repetition) {
      const auto start = std::chrono::steady_clock::now();
      objective = model == "mixed" ? lc::fit_mixed({subject, time}, {first_response, x, z}).llf
                  : model == "joint"
                      ? lc::fit_joint({subject, time}, {first_response, x, z}, {second_response, x, z}).copula_llf
                      : lc::fit_median(subject, first_response, x).objective;
      min_seconds =
          std::min(min_seconds, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    }
    std::cout << min_seconds << ' ' << objective << std::endl;
  }
}
