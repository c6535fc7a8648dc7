//! Gaussian predictives, divergences, the floor and the evidence for subspan.
