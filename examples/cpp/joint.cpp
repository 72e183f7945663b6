// Reads lines of "subject time first second", and joins the two outcomes by Frank's copula.
#include <iostream>

#include <longcop/longcop.hpp>

int main() {
  namespace lc = longcop::arrays;
  std::vector<std::int64_t> subject;
  std::vector<double> time, first, second, design;
  for (double t, y1, y2; std::cin >> subject.emplace_back() >> t >> y1 >> y2;) {
    time.push_back(t), first.push_back(y1), second.push_back(y2);
    design.insert(design.end(), {1, t});
  }
  subject.pop_back();

  // Each outcome has an intercept and a slope in time, as both fixed and random effects.
  const auto x = lc::Table::by_rows(design, 2);
  try {
    const lc::JointFit fit = lc::fit_joint({subject, time}, {first, x, x}, {second, x, x}, {.copula = "frank"});
    std::cout << "tau " << fit.tau[0] << " se " << fit.tau_se[0] << " slope " << fit.margins[0].params[1] << '\n';
  } catch (const longcop::DataError& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
