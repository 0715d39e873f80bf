// Four-vectors and spinors in the chiral basis. Every vector is real: gluons are polarised linearly, and a complex
// current is planned as two.
#pragma once

#include "kernels/device/double_pack.h"

namespace levee::matrix_element {

template <class Real>
struct Complex {
  Real re{}, im{};
};

// In light-cone form, plus = t + z and minus = t - z, which are the entries of its slash.
template <class Real>
struct Vector {
  Real plus{}, minus{}, x{}, y{};
};

// A Weyl spinor is one chirality's half of a Dirac spinor.
template <class Real>
struct Weyl {
  Complex<Real> one, two;
};

template <class Real>
struct Dirac {
  Weyl<Real> left, right;
};

template <class Real>
LEVEE_HD Complex<Real> operator*(const Real& a, const Complex<Real>& b) {
  return {a * b.re, a * b.im};
}
template <class Real>
LEVEE_HD Complex<Real> operator*(const Complex<Real>& a, const Complex<Real>& b) {
  return {Fnma(a.im, b.im, a.re * b.re), Fma(a.im, b.re, a.re * b.im)};
}
template <class Factor, class Real>
LEVEE_HD Weyl<Real> Scaled(const Factor& a, const Weyl<Real>& b) {
  return {a * b.one, a * b.two};
}

template <class Real>
LEVEE_HD Complex<Real> Conjugate(const Complex<Real>& a) {
  return {a.re, -a.im};
}
template <class Real>
LEVEE_HD Weyl<Real> TimesI(const Weyl<Real>& a) {
  return {{-a.one.im, a.one.re}, {-a.two.im, a.two.re}};
}

// Each of these is a b + c.
template <class Real>
LEVEE_HD Complex<Real> MultiplyAdd(const Real& a, const Complex<Real>& b, const Complex<Real>& c) {
  return {Fma(a, b.re, c.re), Fma(a, b.im, c.im)};
}
template <class Real>
LEVEE_HD Complex<Real> MultiplyAdd(const Complex<Real>& a, const Complex<Real>& b, const Complex<Real>& c) {
  return {Fnma(a.im, b.im, Fma(a.re, b.re, c.re)), Fma(a.im, b.re, Fma(a.re, b.im, c.im))};
}
template <class Real>
LEVEE_HD Vector<Real> MultiplyAdd(const Real& a, const Vector<Real>& b, const Vector<Real>& c) {
  return {Fma(a, b.plus, c.plus), Fma(a, b.minus, c.minus), Fma(a, b.x, c.x), Fma(a, b.y, c.y)};
}

template <class Real>
LEVEE_HD Vector<Real> operator*(const Real& a, const Vector<Real>& b) {
  return {a * b.plus, a * b.minus, a * b.x, a * b.y};
}
template <class Real>
LEVEE_HD Vector<Real> operator-(const Vector<Real>& a, const Vector<Real>& b) {
  return {a.plus - b.plus, a.minus - b.minus, a.x - b.x, a.y - b.y};
}

template <class Real>
LEVEE_HD Real Dot(const Vector<Real>& a, const Vector<Real>& b) {
  return Fnma(a.x, b.x, Fnma(a.y, b.y, 0.5 * Fma(a.plus, b.minus, a.minus * b.plus)));
}
template <class Real>
LEVEE_HD Real TwiceDot(const Vector<Real>& a, const Vector<Real>& b) {
  return Fma(a.plus, b.minus, Fma(a.minus, b.plus, -2.0 * Fma(a.x, b.x, a.y * b.y)));
}

// Returns the conjugate of a, times b.
template <class Real>
LEVEE_HD Complex<Real> Inner(const Weyl<Real>& a, const Weyl<Real>& b) {
  return MultiplyAdd(Conjugate(a.two), b.two, Conjugate(a.one) * b.one);
}

// Returns the spinor of the other helicity.
template <class Real>
LEVEE_HD Weyl<Real> Flipped(const Weyl<Real>& a) {
  return {{-a.two.re, a.two.im}, Conjugate(a.one)};
}

// Returns sum + (t + sigma . v) left: the right half of the slash of v on a spinor.
template <class Real>
LEVEE_HD Weyl<Real> SlashLeft(const Vector<Real>& v, const Weyl<Real>& left, const Weyl<Real>& sum) {
  const Complex<Real> across{v.x, v.y};
  return {MultiplyAdd(Conjugate(across), left.two, MultiplyAdd(v.plus, left.one, sum.one)),
          MultiplyAdd(across, left.one, MultiplyAdd(v.minus, left.two, sum.two))};
}

// Returns sum + (t - sigma . v) right: the left half.
template <class Real>
LEVEE_HD Weyl<Real> SlashRight(const Vector<Real>& v, const Weyl<Real>& right, const Weyl<Real>& sum) {
  return SlashLeft(Vector<Real>{v.minus, v.plus, -v.x, -v.y}, right, sum);
}

template <class Real>
LEVEE_HD Dirac<Real> Slash(const Vector<Real>& v, const Dirac<Real>& spinor, const Dirac<Real>& sum) {
  return {SlashRight(v, spinor.right, sum.left), SlashLeft(v, spinor.left, sum.right)};
}

// Returns sum + the real part of the current between two left-handed spinors. With -i times `column`, it adds the
// imaginary part.
template <class Real>
LEVEE_HD Vector<Real> AddLineCurrent(const Weyl<Real>& row, const Weyl<Real>& column, const Vector<Real>& sum) {
  const Complex<Real> one_two = Conjugate(row.one) * column.two;
  const Complex<Real> two_one = Conjugate(row.two) * column.one;
  const Real two = Broadcast<Real>(2);
  return {Fma(two, Fma(row.two.re, column.two.re, row.two.im * column.two.im), sum.plus),
          Fma(two, Fma(row.one.re, column.one.re, row.one.im * column.one.im), sum.minus),
          sum.x - (one_two.re + two_one.re), sum.y + (two_one.im - one_two.im)};
}

// `Slots` is anything whose operator[] gives a Real.
template <class Real, class Slots>
LEVEE_HD Vector<Real> LoadVector(const Slots& slots, int at) {
  return {slots[at], slots[at + 1], slots[at + 2], slots[at + 3]};
}
template <class Real, class Slots>
LEVEE_HD Weyl<Real> LoadWeyl(const Slots& slots, int at) {
  return {{slots[at], slots[at + 1]}, {slots[at + 2], slots[at + 3]}};
}
template <class Real, class Slots>
LEVEE_HD Dirac<Real> LoadDirac(const Slots& slots, int at) {
  return {LoadWeyl<Real>(slots, at), LoadWeyl<Real>(slots, at + 4)};
}

template <class Real, class Slots>
LEVEE_HD void Store(const Slots& slots, int at, const Vector<Real>& value) {
  slots[at] = value.plus;
  slots[at + 1] = value.minus;
  slots[at + 2] = value.x;
  slots[at + 3] = value.y;
}
template <class Real, class Slots>
LEVEE_HD void Store(const Slots& slots, int at, const Weyl<Real>& value) {
  Store(slots, at, Vector<Real>{value.one.re, value.one.im, value.two.re, value.two.im});
}
template <class Real, class Slots>
LEVEE_HD void Store(const Slots& slots, int at, const Dirac<Real>& value) {
  Store(slots, at, value.left);
  Store(slots, at + 4, value.right);
}

}  // namespace levee::matrix_element
