mod classes;
mod obstacles;
mod validation;
