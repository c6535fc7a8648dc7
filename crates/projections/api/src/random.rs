//! Seeded random numbers.

use std::convert::Infallible;

use rand::seq::SliceRandom;
use rand::{Rng, RngExt, SeedableRng, TryRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;

/// The draws of one role, such as the weights or a projection, in every trial of a run.
#[derive(Clone, Copy, Debug)]
pub struct Stream([u8; 32]);

impl Stream {
    /// The ChaCha key is the seed and the role's 128-bit FNV-1a hash. Changing either would change published numbers.
    pub fn new(seed: u64, role: &str) -> Stream {
        const BASIS: u128 = 0x6c62_272e_07bb_0142_62b8_2175_6295_c58d;
        const PRIME: u128 = 0x0000_0000_0100_0000_0000_0000_0000_013b;
        let hash = role.bytes().fold(BASIS, |hash, byte| (hash ^ u128::from(byte)).wrapping_mul(PRIME));
        let mut key = [0; 32];
        key[..8].copy_from_slice(&seed.to_le_bytes());
        key[8..24].copy_from_slice(&hash.to_le_bytes());
        Stream(key)
    }

    /// The stream of the projections whose `stream` is `name`, which no role of the data can collide with.
    pub fn of_projection(seed: u64, name: &str) -> Stream {
        Stream::new(seed, &format!("projection {name}"))
    }

    /// A fresh generator for one trial.
    pub fn generator(&self, trial: u64) -> ChaCha8Rng {
        let mut generator = ChaCha8Rng::from_seed(self.0);
        generator.set_stream(trial);
        generator
    }

    /// A fresh generator for one trial, in the type that a projection gets.
    pub fn random(&self, trial: u64) -> Random {
        Random(self.generator(trial))
    }
}

/// A projection's only source of randomness. It also implements [`rand::Rng`], for other distributions.
#[derive(Clone, Debug)]
pub struct Random(ChaCha8Rng);

impl Random {
    /// A draw from N(0, 1).
    #[inline]
    pub fn normal(&mut self) -> f64 {
        self.0.sample(StandardNormal)
    }

    /// A draw from [0, 1).
    #[inline]
    pub fn uniform(&mut self) -> f64 {
        self.0.random()
    }

    /// −1 or 1, with equal chances.
    #[inline]
    pub fn sign(&mut self) -> f64 {
        if self.0.random() { 1.0 } else { -1.0 }
    }

    /// One of 0, 1, …, `count` − 1, with equal chances.
    ///
    /// # Panics
    /// If `count` is 0.
    #[inline]
    pub fn below(&mut self, count: usize) -> usize {
        // A loop over minibatches may ask nothing else of subspan for minutes.
        subspan_core::interrupt::checkpoint();
        self.0.random_range(0..count)
    }

    /// Puts the items in a random order.
    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        items.shuffle(&mut self.0);
    }

    pub(crate) fn is_used(&self) -> bool {
        self.0.get_word_pos() > 0
    }
}

impl TryRng for Random {
    type Error = Infallible;

    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        Ok(self.0.next_u32())
    }

    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        Ok(self.0.next_u64())
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        self.0.try_fill_bytes(bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_key_is_the_seed_and_the_published_hash() {
        let key = Stream::new(7, "a").0;
        assert_eq!(key[..8], 7_u64.to_le_bytes());
        assert_eq!(key[8..24], 0xd228_cb69_6f1a_8caf_7891_2b70_4e4a_8964_u128.to_le_bytes());
    }

    /// The first keystream words of ChaCha8 with a zero key and nonce, from its published test vectors.
    #[test]
    fn the_generator_is_chacha8() {
        assert_eq!(
            Stream([0; 32]).random(0).next_u64().to_le_bytes(),
            [0x3e, 0x00, 0xef, 0x2f, 0x89, 0x5f, 0x40, 0xd6]
        );
    }

    #[test]
    fn seed_role_and_trial_each_change_the_draws() {
        let first = |seed, role, trial| Stream::new(seed, role).random(trial).next_u64();
        let draws = [first(0, "a", 0), first(1, "a", 0), first(0, "b", 0), first(0, "a", 1)];
        assert_eq!(std::collections::HashSet::from(draws).len(), 4);
    }
}
