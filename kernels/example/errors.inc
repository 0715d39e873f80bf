LEVEE_ERROR(224, kHalfSample, "half_sample", "example", "hits", kError, false, "The event ends inside a sample", "that sample", "offset", "Check the readout.")
LEVEE_ERROR(225, kHitsOverflow, "hits_overflow", "example", "hits", kError, true, "The event has more hits than its buffer", "the last hits, unless recovered", "value: hits; limit: capacity", "Raise the capacity of hits.")
