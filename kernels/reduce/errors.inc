// The columns are those of kernels/errors/error_table.inc. Add rows, but never change a number or a name.

// Reductions: 96-111
LEVEE_ERROR(96, kNotFinite, "not_finite", "reduce", "reduce", kError, false, "A value is NaN or infinite", "that value", "offset; value: its index", "Mend whatever made the value.")
LEVEE_ERROR(97, kSumOverflow, "sum_overflow", "reduce", "reduce", kFatal, false, "The sum does not fit in 64 bits", "the event", "offset; value: an index at which the running sum leaves the range", "Split the array, or scale its values.")
LEVEE_ERROR(98, kPartialElement, "partial_element", "reduce", "reduce", kFatal, false, "The input is not a whole number of elements", "the event", "value: its bytes; limit: bytes of one element", "Check the option dtype.")
