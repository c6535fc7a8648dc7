//! Tables and arrays, in and out, for subspan.
