//! The fleet's mirror, review queue, tasks, machines and people.
