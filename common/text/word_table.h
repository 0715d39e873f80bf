// ReadWordTable reads tables without a header, whose cells are numbers with white space between them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "common/text/csv.h"

namespace levee {

struct WordTableLayout {
  size_t cells;                // Every row has this many cells.
  std::vector<size_t> places;  // Each wanted column has its index among the cells here.
};

// Also takes commas or semicolons between cells, a BOM, any line ends, empty rows, # comments, and titles: lines above
// the first row that do not start with a number. Returns the number of lines. Throws InvalidInput.
uint64_t ReadWordTable(std::string_view file, std::string_view text, std::vector<CsvColumn> columns,
                       const WordTableLayout& layout, const CsvVisitor& visit);

}  // namespace levee
