// Four-vectors and spinors in the chiral basis, with the metric (+,-,-,-).
#pragma once

#include "kernels/device/double_pack.h"

namespace levee::matrix_element {

template <class Mask, class Real>
LEVEE_HD Real Select(const Mask& mask, const Real& if_set, const Real& otherwise) {
  return mask ? if_set : otherwise;
}

template <class Real>
struct alignas(sizeof(Real) == sizeof(double) ? 2 * sizeof(double) : alignof(Real)) Complex {
  Complex() = default;
  LEVEE_HD Complex(const Real& real, const Real& imaginary) : re(real), im(imaginary) {}
  // GCC would copy a pair of packs as bytes, in pieces so small that the next read of a pack stalls.
  LEVEE_HD Complex(const Complex& other) : re(other.re), im(other.im) {}
  LEVEE_HD Complex& operator=(const Complex& other) {
    re = other.re;
    im = other.im;
    return *this;
  }

  Real re{}, im{};
};

template <class Real>
struct Vector {
  Real t{}, x{}, y{}, z{};
};

// A Weyl spinor is one chirality's half of a Dirac spinor.
template <class Real>
struct Weyl {
  Complex<Real> one, two;
};

// A part of a value is four numbers, which are read as a vector or as a spinor.
template <class Real>
using Numbers = Weyl<Real>;

template <class Real>
LEVEE_HD Vector<Real> AsVector(const Numbers<Real>& a) {
  return {a.one.re, a.one.im, a.two.re, a.two.im};
}
template <class Real>
LEVEE_HD Numbers<Real> AsNumbers(const Vector<Real>& a) {
  return {{a.t, a.x}, {a.y, a.z}};
}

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
LEVEE_HD Vector<Real> operator*(const Real& a, const Vector<Real>& b) {
  return {a * b.t, a * b.x, a * b.y, a * b.z};
}
template <class Real>
LEVEE_HD Vector<Real> operator-(const Vector<Real>& a, const Vector<Real>& b) {
  return {a.t - b.t, a.x - b.x, a.y - b.y, a.z - b.z};
}

template <class Real>
LEVEE_HD Complex<Real> Conjugate(const Complex<Real>& a) {
  return {a.re, -a.im};
}
template <class Real>
LEVEE_HD Complex<Real> Negated(const Complex<Real>& a) {
  return {-a.re, -a.im};
}
template <class Real>
LEVEE_HD Complex<Real> TimesI(const Complex<Real>& a) {
  return {-a.im, a.re};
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
  return {Fma(a, b.t, c.t), Fma(a, b.x, c.x), Fma(a, b.y, c.y), Fma(a, b.z, c.z)};
}

// Returns sum + a . b.
template <class Real>
LEVEE_HD Real Dot(const Vector<Real>& a, const Vector<Real>& b, const Real& sum) {
  return Fnma(a.z, b.z, Fnma(a.y, b.y, Fnma(a.x, b.x, Fma(a.t, b.t, sum))));
}
template <class Real>
LEVEE_HD Real Dot(const Vector<Real>& a, const Vector<Real>& b) {
  return Fnma(a.z, b.z, Fnma(a.y, b.y, Fnma(a.x, b.x, a.t * b.t)));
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
  return {MultiplyAdd(Conjugate(across), left.two, MultiplyAdd(v.t + v.z, left.one, sum.one)),
          MultiplyAdd(across, left.one, MultiplyAdd(v.t - v.z, left.two, sum.two))};
}

// Returns sum + (t - sigma . v) right: the left half.
template <class Real>
LEVEE_HD Weyl<Real> SlashRight(const Vector<Real>& v, const Weyl<Real>& right, const Weyl<Real>& sum) {
  return SlashLeft(Vector<Real>{v.t, -v.x, -v.y, -v.z}, right, sum);
}

// Returns the real part of the vector J for which J . v is the antisymmetric product of `right` and SlashLeft(v, left).
template <class Real>
LEVEE_HD Vector<Real> LineCurrent(const Weyl<Real>& right, const Weyl<Real>& left) {
  const Complex<Real> one_one = right.one * left.one, two_two = right.two * left.two;
  const Real one_two = (right.one * left.two).re, two_one = (right.two * left.one).re;
  return {one_two - two_one, two_two.re - one_one.re, one_one.im + two_two.im, one_two + two_one};
}

}  // namespace levee::matrix_element
