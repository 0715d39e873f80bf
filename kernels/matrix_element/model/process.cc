#include "kernels/matrix_element/model/process.h"

namespace levee::matrix_element {
namespace {

void AppendStable(const Part& part, std::vector<int>& ids) {
  ids.insert(ids.end(), part.stable.begin(), part.stable.end());
  for (const Part& decay : part.decays) AppendStable(decay, ids);
}

// Equal particles in different parts are not exchanged, so they do not count. Equal decays of equal parents do.
int OrdersOfIdentical(const Part& part) {
  int orders = 1;
  for (int i = 1, run = 1; i < std::ssize(part.stable); ++i) {
    run = part.stable[i] == part.stable[i - 1] ? run + 1 : 1;
    orders *= run;
  }
  for (int i = 0, run = 1; i < std::ssize(part.decays); ++i) {
    run = i > 0 && part.decays[i].Key() == part.decays[i - 1].Key() ? run + 1 : 1;
    orders *= run * OrdersOfIdentical(part.decays[i]);
  }
  return orders;
}

}  // namespace

std::string Part::Key() const {
  std::string key = "(";
  const auto add = [&key](char mark, auto number) { key.append(1, mark).append(std::to_string(number)); };
  for (const int id : initial) add('i', id);
  for (const int id : stable) add('s', id);
  for (const auto& [per_qed, per_qcd, squared, exact, bound] : filter.orders) {
    for (const int number : {per_qed, per_qcd, squared ? 1 : 0, exact ? 1 : 0, bound}) add('o', number);
  }
  add('/', filter.forbidden);
  add('$', filter.forbidden_in_s_channel);
  for (const ParticleSet required : filter.required_in_s_channel) add('>', required);
  for (const Part& decay : decays) key += decay.Key();
  return key + ")";
}

std::vector<int> Process::LegIds() const {
  std::vector<int> ids = production.initial;
  AppendStable(production, ids);
  return ids;
}

int Process::Divisor() const {
  int divisor = OrdersOfIdentical(production);
  for (const int id : production.initial) divisor *= SpinStatesOf(id) * ColoursOf(id);
  return divisor;
}

}  // namespace levee::matrix_element
