//! Finds personal values by their shape, by the words around them, and by the question that they
//! answer. Each module looks at a bounded number of tokens from each position, so time is linear.

pub mod addresses;
mod check_digits;
pub mod codes;
pub mod dates;
pub mod emails;
pub mod labels;
pub mod names;
pub mod numbers;
pub mod pix;
pub mod runs;
mod shapes;

pub use shapes::is_phone;
