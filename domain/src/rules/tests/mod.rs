mod classes;
mod empty_cluster;
mod obstacles;
mod validation;
mod workers;
