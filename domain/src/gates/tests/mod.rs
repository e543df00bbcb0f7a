mod budgets;
mod capacity;
mod delay;
mod finishing;
mod keep_serving;
mod parallelism;
mod rolling;
mod tiers;
