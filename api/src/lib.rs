//! The three kinds of valet: types, defaults and schemas.
