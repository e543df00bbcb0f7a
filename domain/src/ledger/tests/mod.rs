mod doubt;
mod replacements;
