//! valetctl against a real control plane: what it predicts is what happens.

mod manual;
