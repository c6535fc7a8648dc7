//! The engine at its own level: no file, no folder and no binary, but for the model file.

mod comparing;
mod execution;
mod model_file;
mod planning;
mod support;
