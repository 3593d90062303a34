//! Macros that turn a released declaration into code that compiles only while the declaration holds.
//!
//! Every declaration may use the lifetime `'a`, and declares its type parameters in square
//! brackets, so that it is checked for every type and lifetime that the release accepted.

use std::marker::PhantomData;
use std::panic::{RefUnwindSafe, UnwindSafe};

/// Every auto trait.
pub trait Auto: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe {}
impl<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe> Auto for T {}

/// Holds for `T` alone, and so says what a type alias stands for.
pub trait Is<T> {}
impl<T> Is<T> for T {}

pub fn any<T>() -> T {
    unreachable!("declarations are only compiled")
}

/// Assigning the value itself would let a coercion hide a change of type.
pub fn type_of<T>(_: T) -> PhantomData<fn(T) -> T> {
    PhantomData
}

/// `impl[T: Clone] (Clone + Debug) for A, B<T>;`
macro_rules! traits {
    ($(impl $([$($generic:tt)*])? ($($bound:tt)*) for $($type:ty),+;)*) => {
        $(traits!(@each [$($($generic)*)?] ($($bound)*) $($type),+);)*
    };
    (@each [$($generic:tt)*] ($($bound:tt)*) $($type:ty),+) => {
        const _: () = {
            fn implements<'a, Type: $($bound)*>() {}
            fn pin<'a, $($generic)*>() {
                $(implements::<$type>();)+
            }
        };
    };
}

/// `A { field: Type }` can be built by a literal. `A { field: Type, .. }` may have other fields.
macro_rules! structs {
    ($($([$($generic:tt)*])? $name:ident $(<$($parameter:tt),*>)? { $($body:tt)* })*) => {
        $(const _: () = {
            fn pin<'a, $($($generic)*)?>(value: $name $(<$($parameter),*>)?) {
                structs!(@fields value $name $($body)*);
            }
        };)*
    };
    (@fields $value:ident $name:ident $($field:ident: $type:ty,)* ..) => {
        let $name { $($field,)* .. } = $value;
        $(let _: std::marker::PhantomData<fn($type) -> $type> = $crate::rust::macros::type_of($field);)*
    };
    (@fields $value:ident $name:ident $($field:ident: $type:ty),* $(,)?) => {
        structs!(@fields $value $name $($field: $type,)* ..);
        let _ = $name { $($field: $crate::rust::macros::any::<$type>()),* };
    };
}

/// `A { Unit, Tuple(Type), Struct { field: Type } }` can be matched without a wildcard. With `, ..` it may grow.
macro_rules! enums {
    ($($([$($generic:tt)*])? $name:ident $(<$($parameter:tt),*>)? { $($body:tt)* })*) => {
        $(const _: () = {
            fn pin<'a, $($($generic)*)?>() {
                enums!(@variants $name $name $(<$($parameter),*>)?; $($body)*);
            }
            enums!(@discriminants $name $($body)*);
        };)*
    };
    (@discriminants $name:ident $($variant:ident),* $(,)?) => {
        let positions = [$($name::$variant as usize),*];
        let mut at = 0;
        while at < positions.len() {
            assert!(positions[at] == at, concat!("the variants of ", stringify!($name), " are in another order"));
            at += 1;
        }
    };
    (@discriminants $($has_payloads_or_may_grow:tt)*) => {};
    (@variants $name:ident $type:ty; $($variant:ident $(($($tuple:tt)*))? $({$($fields:tt)*})?,)* ..) => {
        $(enums!(@variant $name $type; $variant $(($($tuple)*))? $({$($fields)*})?);)*
    };
    (@variants $name:ident $type:ty; $($variant:ident $(($($tuple:tt)*))? $({$($fields:tt)*})?),* $(,)?) => {
        enums!(@variants $name $type; $($variant $(($($tuple)*))? $({$($fields)*})?,)* ..);
        match $crate::rust::macros::any::<$type>() {
            $($name::$variant { .. } => {})*
        }
    };
    (@variant $name:ident $type:ty; $variant:ident $($payload:tt)?) => {{
        // A type alias in the enum's place would break this import.
        use $name::$variant as Variant;
        enums!(@payload Variant $type $(, $payload)?);
    }};
    (@payload $variant:ident $type:ty) => {
        let _: $type = $variant;
    };
    (@payload $variant:ident $type:ty, ($($field:ty),*)) => {
        let _: fn($($field),*) -> $type = $variant;
    };
    (@payload $variant:ident $type:ty, {$($field:ident: $field_type:ty),*}) => {
        let value: $type = $variant { $($field: $crate::rust::macros::any()),* };
        if let $variant { $($field),* } = value {
            $(let _: std::marker::PhantomData<fn($field_type) -> $field_type> = $crate::rust::macros::type_of($field);)*
        }
    };
}

/// As [`enums`], for enums whose variants are written to JSON as their names.
macro_rules! serialized_enums {
    ($($name:ident { $($body:tt)* })*) => {
        enums! { $($name { $($body)* })* }

        #[test]
        fn variants_are_serialized_as_their_names() {
            $(serialized_enums!(@names $name $($body)*);)*
        }
    };
    (@names $name:ident $($variant:ident),* $(,)? $(..)?) => {
        $(assert_eq!(serde_json::json!($name::$variant), stringify!($variant), stringify!($name));)*
    };
}

/// `function(A) -> B;`, `Type::function(A) -> B;`, or `Type.method(&Type, A) -> B;` with the receiver first.
///
/// An argument of the type `impl Trait` becomes a type parameter, and `<T>` after the name lists the parameters that a
/// caller can give. `=> impl Trait` stands for an opaque result, such as that of an `async fn`.
macro_rules! functions {
    ($(
        $([$($generic:tt)*])? $first:ident $(::$function:ident)? $(.$method:ident)? $(<$($given:ty),*>)?
        ($($argument:ty),*) $(-> $result:ty)? $(=> $opaque:ty)?;
    )*) => {
        $(const _: () = {
            fn pin<'a, $($($generic)*)?>() $(-> $opaque)? {
                functions!(@call [$($method)?] [$($($given),*)?] $($argument),*);
                let _function: fn($($argument),*) -> functions!(@result $(-> $result)? $(=> $opaque)?) =
                    $first $(::$function)? $(::$method)? $(::<$($given),*>)?;
                functions!(@return _function ($($argument),*) $($opaque)?)
            }
        };)*
    };
    (@call [] $($rest:tt)*) => {};
    (@call [$method:ident] [$($given:ty),*] $receiver:ty $(, $argument:ty)*) => {
        let _result = $crate::rust::macros::any::<$receiver>()
            .$method::<$($given),*>($($crate::rust::macros::any::<$argument>()),*);
    };
    (@result) => { () };
    (@result -> $result:ty) => { $result };
    (@result => $opaque:ty) => { _ };
    (@return $function:ident $arguments:tt) => { () };
    (@return $function:ident ($($argument:ty),*) $opaque:ty) => {
        $function($($crate::rust::macros::any::<$argument>()),*)
    };
}

/// `NAME = "value";` is a constant `&str` with that value.
macro_rules! constants {
    ($($name:ident = $value:literal;)*) => {
        #[test]
        fn constants_keep_their_values() {
            $(assert_eq!(const { $name as &'static str }, $value, stringify!($name));)*
        }
    };
}
