mod classes;
mod obstacles;
mod validation;
mod workers;
