// The recursion against what is known without reference data: closed formulas, symmetries and collinear limits.
#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <numbers>

#include "kernels/matrix_element/model/process_line.h"
#include "tests/support/environment.h"
#include "tests/support/matrix_element_points.h"

namespace levee::testing {
namespace {

namespace me = matrix_element;
using Momentum = std::array<double, 4>;

constexpr double kFourPi = 4 * std::numbers::pi;
constexpr double kTopMass2 = 173.0 * 173.0;
constexpr double kWMass2 = 80.419002445756163 * 80.419002445756163;
constexpr double kWCoupling2 = 0.46190543474313345 * 0.46190543474313345;

Momentum MomentumOf(const PhasePoint& point, size_t particle) {
  return {point.at(1 + 4 * particle), point.at(2 + 4 * particle), point.at(3 + 4 * particle),
          point.at(4 + 4 * particle)};
}
void Set(PhasePoint& point, size_t particle, const Momentum& p) {
  for (size_t i = 0; i < 4; ++i) point.at(1 + 4 * particle + i) = p.at(i);
}
double Dot(const Momentum& a, const Momentum& b) { return a[0] * b[0] - a[1] * b[1] - a[2] * b[2] - a[3] * b[3]; }
Momentum Mix(double x, const Momentum& a, double y, const Momentum& b) {
  return {x * a[0] + y * b[0], x * a[1] + y * b[1], x * a[2] + y * b[2], x * a[3] + y * b[3]};
}
size_t Particles(const PhasePoint& point) { return point.size() / 4; }

PhasePoint Boosted(PhasePoint point) {
  for (size_t particle = 0; particle < Particles(point); ++particle) {
    const auto [e, x, y, z] = MomentumOf(point, particle);
    Set(point, particle, {1.25 * e + 0.75 * x, 0.75 * e + 1.25 * x, y, z});
  }
  return point;
}

// These are processes of gluons, tops, light quarks and a W, with up to seven particles.
std::vector<std::string> EveryShape() {
  std::vector<std::string> processes{"e+ e- > mu+ mu-"};
  for (std::string process : {"g g > g g", "g g > t t~", "u g > u g", "u u~ > t t~", "u d~ > w+", "c s~ > t t~ w+"}) {
    for (size_t particles = me::ParseProcess(process).size(); particles <= 7; ++particles, process += " g") {
      processes.push_back(process);
    }
  }
  return processes;
}

class MatrixElementPhysics : public ::testing::Test {
 protected:
  // `formula` takes s, t and u, and gives the value for a strong coupling of 1.
  template <class Formula>
  void ExpectTwoToTwo(const std::string& process, int strong_vertices, Formula formula) {
    for (const PhasePoint& point : RandomPoints(process, 5, 600)) {
      const auto invariant = [&](size_t other, double sign) {
        const Momentum sum = Mix(1, MomentumOf(point, 0), sign, MomentumOf(point, other));
        return Dot(sum, sum);
      };
      const double expected =
          std::pow(kFourPi * point[0], strong_vertices) * formula(invariant(1, 1), invariant(2, -1), invariant(3, -1));
      EXPECT_NEAR(no_width_.Value(process, point) / expected, 1, 1e-11) << process;
    }
  }

  std::unique_ptr<Device> device_ = OpenBackend(TestBackend());
  MatrixElements with_width_{*device_};
  MatrixElements no_width_{*device_, CardWith("1.4915", "0")};
};

TEST_F(MatrixElementPhysics, GivesTheMasslessFormulasInEveryCrossing) {
  ExpectTwoToTwo("g g > g g", 2, [](double s, double t, double u) {
    return 9.0 / 4 * (3 - t * u / (s * s) - s * u / (t * t) - s * t / (u * u));
  });
  // Summed over all spins and colours, with the quarks in the channel s.
  const auto sum = [](double s, double t, double u) { return (t * t + u * u) * (128.0 / 3 / (t * u) - 96 / (s * s)); };
  ExpectTwoToTwo("u u~ > g g", 2, [&](double s, double t, double u) { return sum(s, t, u) / 72; });
  ExpectTwoToTwo("g g > s~ s", 2, [&](double s, double t, double u) { return sum(s, t, u) / 256; });
  ExpectTwoToTwo("c g > c g", 2, [&](double s, double t, double u) { return -sum(t, s, u) / 96; });
  ExpectTwoToTwo("g d~ > d~ g", 2, [&](double s, double t, double u) { return -sum(u, t, s) / 96; });
}

TEST_F(MatrixElementPhysics, GivesTheFormulasWithTopsInEveryCrossing) {
  const auto gluons = [](double s, double t, double u) {
    const double one = (kTopMass2 - t) / s, two = (kTopMass2 - u) / s, rho = 4 * kTopMass2 / s;
    return 256 * (1 / (6 * one * two) - 3.0 / 8) * (one * one + two * two + rho - rho * rho / (4 * one * two));
  };
  ExpectTwoToTwo("g g > t t~", 2, [&](double s, double t, double u) { return gluons(s, t, u) / 256; });
  ExpectTwoToTwo("t t~ > g g", 2, [&](double s, double t, double u) { return gluons(s, t, u) / 72; });
  ExpectTwoToTwo("t g > t g", 2, [&](double s, double t, double u) { return -gluons(t, s, u) / 96; });
  ExpectTwoToTwo("t~ g > t~ g", 2, [&](double s, double t, double u) { return -gluons(t, s, u) / 96; });
  const auto quarks = [](double s, double t, double u) {
    return 4.0 / 9 * (std::pow(kTopMass2 - t, 2) + std::pow(kTopMass2 - u, 2) + 2 * kTopMass2 * s) / (s * s);
  };
  ExpectTwoToTwo("d~ d > t t~", 2, quarks);
  ExpectTwoToTwo("t~ t > c c~", 2, quarks);
  ExpectTwoToTwo("u t~ > u t~", 2, [&](double s, double t, double u) { return quarks(t, s, u); });
}

TEST_F(MatrixElementPhysics, GivesTheFormulasWithAWInEveryCrossing) {
  EXPECT_NEAR(no_width_.Value("u d~ > w+", RandomPoints("u d~ > w+", 1)[0]) / (kWCoupling2 * kWMass2 / 6), 1, 1e-13);
  const auto sum = [](double s, double t, double u) {
    return 16 * kWCoupling2 * (t * t + u * u + 2 * kWMass2 * s) / (t * u);
  };
  ExpectTwoToTwo("u d~ > w+ g", 1, [&](double s, double t, double u) { return sum(s, t, u) / 36; });
  ExpectTwoToTwo("c~ s > g w-", 1, [&](double s, double t, double u) { return sum(s, t, u) / 36; });
  ExpectTwoToTwo("d g > u w-", 1, [&](double s, double t, double u) { return -sum(t, s, u) / 96; });
  ExpectTwoToTwo("w+ g > u d~", 1, [&](double s, double t, double u) { return sum(s, t, u) / 48; });
  ExpectTwoToTwo("u w- > d g", 1, [&](double s, double t, double u) { return -sum(t, s, u) / 18; });
}

TEST_F(MatrixElementPhysics, GivesTheFormulaForLeptonsInEveryCrossing) {
  const auto formula = [](double s, double alike, double unlike) {
    constexpr double kCharge = 0.30795376724436879, kSin2 = 0.22224648578577766, kMass = 91.188, kWidth = 2.441404;
    const auto exchange = [&](double one, double two) {
      const double z = one * two / (kSin2 * (1 - kSin2)), real = s - kMass * kMass;
      return 1 / (s * s) + (2 * z * real / s + z * z) / (real * real + std::pow(kMass * kWidth, 2));
    };
    const double left = kSin2 - 0.5, right = kSin2;
    return std::pow(kCharge, 4) * (alike * alike * (exchange(left, left) + exchange(right, right)) +
                                   2 * unlike * unlike * exchange(left, right));
  };
  ExpectTwoToTwo("e+ e- > mu+ mu-", 0, [&](double s, double t, double u) { return formula(s, u, t); });
  ExpectTwoToTwo("e- e+ > mu+ mu-", 0, [&](double s, double t, double u) { return formula(s, t, u); });
  ExpectTwoToTwo("e- mu- > e- mu-", 0, [&](double s, double t, double u) { return formula(t, s, u); });
}

// A boost changes the gauge of every gluon, since its polarisation has no time component in the frame of the input.
TEST_F(MatrixElementPhysics, IsGaugeInvariantOnlyWithoutATopWidth) {
  for (const std::string& process : EveryShape()) {
    const PhasePoint point = RandomPoints(process, 1, 900)[0];
    const PhasePoint boosted = Boosted(point);
    EXPECT_NEAR(no_width_.Value(process, boosted) / no_width_.Value(process, point), 1, 1e-10) << process;
    const double change = std::abs(with_width_.Value(process, boosted) / with_width_.Value(process, point) - 1);
    EXPECT_EQ(change > 1e-10, process.find("t~") != std::string::npos && process.find('g') != std::string::npos)
        << process;
  }
}

TEST_F(MatrixElementPhysics, DoesNotDependOnTheOrderOfParticles) {
  for (const std::string& process : EveryShape()) {
    const std::vector<int> ids = me::ParseProcess(process);
    const PhasePoint point = RandomPoints(process, 1, 900)[0];
    std::vector<int> other_ids = ids;
    PhasePoint other = point;
    for (size_t particle = 0; particle < ids.size(); ++particle) {
      const size_t from = particle < 2 ? 1 - particle : ids.size() + 1 - particle;
      other_ids[particle] = ids[from];
      Set(other, particle, MomentumOf(point, from));
    }
    EXPECT_NEAR(with_width_.Value(me::ProcessName(other_ids), other) / with_width_.Value(process, point), 1, 1e-10)
        << process;
  }
}

TEST_F(MatrixElementPhysics, IsTheSameForTheMirrorImageOfTheAntiparticles) {
  for (const std::string& process : EveryShape()) {
    std::vector<int> ids = me::ParseProcess(process);
    const PhasePoint point = RandomPoints(process, 1, 900)[0];
    PhasePoint mirrored = point;
    for (size_t particle = 0; particle < ids.size(); ++particle) {
      if (ids[particle] != me::kGluon) ids[particle] = -ids[particle];
      mirrored[2 + 4 * particle] *= -1;
    }
    EXPECT_NEAR(with_width_.Value(me::ProcessName(ids), mirrored) / with_width_.Value(process, point), 1, 1e-10)
        << process;
  }
}

// This ties the size of each larger process to a smaller one, down to those with a formula or reference data.
TEST_F(MatrixElementPhysics, FactorisesWhenTheLastPartonSplitsOffAGluon) {
  constexpr double kZ = 0.3, kY = 1e-9;
  for (std::string process :
       {"g g > g g", "u g > g u", "u d~ > w+ g", "g g > t t~ g", "g u > t t~ u", "g d > t t~ w- u"}) {
    for (; me::ParseProcess(process).size() < 7; process += " g") {
      const std::vector<int> ids = me::ParseProcess(process);
      const PhasePoint point = RandomPoints(process, 1, 900)[0];
      const Momentum beam = MomentumOf(point, 0), parent = MomentumOf(point, ids.size() - 1);
      const double invariant = 2 * kY * Dot(beam, parent), transverse = std::sqrt(kZ * (1 - kZ) * invariant);
      double mean = 0;
      for (const Momentum& direction : {Momentum{0, 1, 0, 0}, {0, 0, 1, 0}, {0, -1, 0, 0}, {0, 0, -1, 0}}) {
        const Momentum kick = Mix(1, direction, -Dot(direction, parent) / Dot(beam, parent), beam);
        PhasePoint split = point;
        split.resize(point.size() + 4);
        Set(split, 0, Mix(1, beam, kY, beam));
        Set(split, ids.size() - 1, Mix(1, Mix(kZ, parent, kY * (1 - kZ), beam), transverse, kick));
        Set(split, ids.size(), Mix(1, Mix(1 - kZ, parent, kY * kZ, beam), -transverse, kick));
        mean += no_width_.Value(process + " g", split) / 4;
      }
      const double splitting = ids.back() == me::kGluon ? 6 * (kZ / (1 - kZ) + (1 - kZ) / kZ + kZ * (1 - kZ))
                                                        : 4.0 / 3 * (1 + kZ * kZ) / (1 - kZ);
      const auto orders = static_cast<double>(1 + std::count(ids.begin() + 2, ids.end(), me::kGluon));
      EXPECT_NEAR(mean * orders / (2 * kFourPi * point[0] / invariant * splitting * no_width_.Value(process, point)), 1,
                  1e-4)
          << process;
    }
  }
}

TEST_F(MatrixElementPhysics, GivesTheSignsBetweenIdenticalQuarks) {
  ExpectTwoToTwo("u u > u u", 2, [](double s, double t, double u) {
    return (4.0 / 9 * ((s * s + u * u) / (t * t) + (s * s + t * t) / (u * u)) - 8.0 / 27 * s * s / (t * u)) / 2;
  });
  ExpectTwoToTwo("u u~ > u u~", 2, [](double s, double t, double u) {
    return 4.0 / 9 * ((s * s + u * u) / (t * t) + (t * t + u * u) / (s * s)) - 8.0 / 27 * u * u / (s * t);
  });
}

// Every vertex, sign and colour factor has to be right for the polarisations of gluons and photons to drop out.
TEST_F(MatrixElementPhysics, IsGaugeInvariantInTheWholeModelWithoutWidths) {
  std::string card = CardWith("1.4915", "0") + "BLOCK WOLFENSTEIN\n1 0.22\n2 0.8\n3 0.13\n4 0.34\n";
  for (const std::string width : {"2.441404", "2.0476", "6.382339e-3"})
    card.replace(card.find(width), width.size(), "0");
  MatrixElements elements(*device_, card);
  for (const char* process :
       {"a a > w+ w- h h", "a w+ > w+ z a", "g b > t w- a h", "u b~ > t t~ w+ a", "g a > b b~ ta+ ta- QED<=4",
        "u g > u u u~ g QED<=4", "u d > u d s s~ g g", "g g > u u~ d d~ g g", "u d~ > e+ ve g g g a"}) {
    const PhasePoint point = RandomPoints(process, 1, 900)[0];
    EXPECT_NEAR(elements.Value(process, Boosted(point)) / elements.Value(process, point), 1, 1e-9) << process;
  }
}

TEST_F(MatrixElementPhysics, AddsUpTheOrdersOfTheSquare) {
  const PhasePoint point = RandomPoints("u u~ > u u~ g", 1)[0];
  const auto value = [&](const std::string& orders) { return with_width_.Value("u u~ > u u~ g " + orders, point); };
  EXPECT_NEAR((value("") + value("QED^2==2") + value("QCD=1")) / value("QED=2"), 1, 1e-13);
  EXPECT_EQ(value("QCD^2==4"), value("QED^2==2"));
  EXPECT_EQ(value("QED==2"), value("QCD<=1"));
  EXPECT_EQ(value("WEIGHTED<=3"), value(""));
  EXPECT_EQ(value("QED=2 / a z"), value(""));
}

TEST_F(MatrixElementPhysics, MultipliesAWVertexByItsComplexEntryOfTheCkmMatrix) {
  MatrixElements mixed(*device_, CardWith("5 4.7", "5 0") + "BLOCK WOLFENSTEIN\n1 0.2\n2 0.8\n3 0.3\n4 0.4\n");
  const PhasePoint point = RandomPoints("u d~ > w+ g", 1)[0];
  EXPECT_NEAR(mixed.Value("u b~ > w+ g", point) / with_width_.Value("u d~ > w+ g", point),
              std::pow(0.8 * 0.008 * 0.5, 2), 1e-17);
}

TEST_F(MatrixElementPhysics, GivesADecayChainTheValueOfItsDiagrams) {
  const PhasePoint jet = RandomPoints("u u~ > e+ e- g", 1)[0], four = RandomPoints("u u~ > e+ e- mu+ mu-", 1)[0];
  EXPECT_NEAR(with_width_.Value("u u~ > z g, z > e+ e-", jet) / with_width_.Value("u u~ > z > e+ e- g", jet), 1, 1e-12);
  // Equal particles of different decays are not exchanged, and two equal decays count half.
  EXPECT_NEAR(
      with_width_.Value("u u~ > z z, z > e+ e-, z > mu+ mu-", four) / with_width_.Value("u u~ > z z, z > e+ e-", four),
      2, 1e-12);
}

}  // namespace
}  // namespace levee::testing
