mod amounts;
mod durations;
mod selectors;
