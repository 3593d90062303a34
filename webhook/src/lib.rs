//! The admission webhook that sends new pods to their nodes.
