#include "kernels/matrix_element/plan/colour.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <numeric>
#include <unordered_map>

namespace levee::matrix_element {
namespace {

constexpr int kColours = 3;

bool IsGluon(char letter) { return std::isdigit(letter) != 0; }

// This table gives the letter that follows each letter.
using Successors = std::array<char, 128>;

Successors SuccessorsOf(const ColourTerm& term, std::string_view left_out) {
  Successors next{};
  for (std::string ring : {term.ring, term.second_ring}) {
    std::erase_if(ring, [&](char letter) { return left_out.find(letter) != std::string_view::npos; });
    for (size_t i = 0; i < ring.size(); ++i) next.at(ring[i]) = ring[(i + 1) % ring.size()];
  }
  return next;
}

// In U(N), one term times the conjugate of another is N for each loop of: forward in one, backward in the other.
int64_t Loops(const ColourTerm& a, const ColourTerm& b, std::string_view left_out) {
  const Successors forward = SuccessorsOf(a, left_out);
  const Successors other = SuccessorsOf(b, left_out);
  const std::string letters = a.ring + a.second_ring;
  Successors backward{};
  for (const char letter : letters) backward.at(other.at(letter)) = letter;
  std::array<bool, 128> seen{};
  int64_t product = 1;
  for (const char first : letters) {
    if (forward.at(first) == 0 || seen.at(first)) continue;
    for (char letter = first; !seen.at(letter); letter = backward.at(forward.at(letter))) seen.at(letter) = true;
    product *= kColours;
  }
  return product;
}

// By Fierz's identity each gluon is a U(N) one, less 1 / N times none. Scaled by 2 N for each.
int64_t Product(const ColourFactor& left, const ColourFactor& right, const std::string& gluons, bool traceless) {
  int64_t sum = 0;
  for (uint32_t subset = 0; subset < (traceless ? 1U << gluons.size() : 1); ++subset) {
    std::string left_out;
    int64_t weight = 1;
    for (size_t i = 0; i < gluons.size(); ++i) {
      const bool out = (subset >> i & 1) != 0;
      if (out) left_out += gluons[i];
      weight *= out ? -1 : kColours;
    }
    for (const ColourTerm& a : left) {
      for (const ColourTerm& b : right) sum += weight * a.coefficient * b.coefficient * Loops(a, b, left_out);
    }
  }
  return sum;
}

// A factor is known by its first term, and a product does not depend on the names of the gluons.
std::string KeyOf(const ColourTerm& a, const ColourTerm& b) {
  const std::string letters = a.ring + "|" + a.second_ring + "|" + b.ring + "|" + b.second_ring;
  std::string key = letters;
  for (char& letter : key) {
    if (IsGluon(letter)) letter = static_cast<char>('a' + letters.find(letter));
  }
  return key;
}

}  // namespace

ColourMatrix ColourMatrixOf(const std::vector<ColourFactor>& factors, bool traceless) {
  std::string gluons = factors.at(0).at(0).ring + factors[0][0].second_ring;
  std::erase_if(gluons, [](char letter) { return !IsGluon(letter); });
  ColourMatrix matrix;
  std::unordered_map<std::string, int64_t> known;
  int64_t divisor = 0;
  for (size_t row = 0; row < factors.size(); ++row) {
    matrix.rows.emplace_back();
    for (size_t column = 0; column <= row; ++column) {
      const auto [entry, fresh] = known.try_emplace(KeyOf(factors[row][0], factors[column][0]));
      if (fresh) {
        entry->second = Product(factors[row], factors[column], gluons, traceless);
        divisor = std::gcd(divisor, entry->second);
      }
      matrix.rows.back().push_back(entry->second);
    }
  }
  for (std::vector<int64_t>& row : matrix.rows) {
    for (int64_t& entry : row) entry /= divisor;
  }
  matrix.scale = static_cast<double>(divisor);
  for (size_t i = 0; i < gluons.size(); ++i) matrix.scale /= 2 * kColours;
  return matrix;
}

}  // namespace levee::matrix_element
