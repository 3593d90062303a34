//! Asks the API server who holds a token, and what someone may do.

use k8s_openapi::api::{authentication::v1 as authentication, authorization::v1 as authorization};
use serde_json::{Value, json};

use crate::{client::Client, error::CallError, resource::Resource};

const TOKEN_REVIEWS: Resource = Resource::of::<authentication::TokenReview>();
const ACCESS_REVIEWS: Resource = Resource::of::<authorization::SubjectAccessReview>();
const OWN_ACCESS_REVIEWS: Resource = Resource::of::<authorization::SelfSubjectAccessReview>();

pub type User = authentication::UserInfo;

fn attributes(verb: &str, resource: Resource, namespace: Option<&str>) -> Value {
    json!({"verb": verb, "group": resource.group(), "resource": resource.plural(), "namespace": namespace})
}

impl Client {
    /// `None` if the API server does not accept the token.
    pub async fn user_of(&self, token: &str) -> Result<Option<User>, CallError> {
        let review = json!({"spec": {"token": token}});
        let answer: authentication::TokenReview = self.create(TOKEN_REVIEWS, None, &review).await?;
        Ok(answer.status.filter(|status| status.authenticated == Some(true)).and_then(|status| status.user))
    }

    /// Whether the user may list the resource in this namespace, or in all.
    pub async fn lets_list(&self, user: &User, resource: Resource, namespace: Option<&str>) -> Result<bool, CallError> {
        let User { username, uid, groups, extra } = user;
        let asked = attributes("list", resource, namespace);
        let spec = json!({"user": username, "uid": uid, "groups": groups, "extra": extra, "resourceAttributes": asked});
        self.is_allowed(ACCESS_REVIEWS, spec).await
    }

    /// Whether this client may do this in every namespace.
    pub async fn may(&self, verb: &str, resource: Resource, subresource: &str) -> Result<bool, CallError> {
        let mut asked = attributes(verb, resource, None);
        asked["subresource"] = subresource.into();
        self.is_allowed(OWN_ACCESS_REVIEWS, json!({"resourceAttributes": asked})).await
    }

    async fn is_allowed(&self, reviews: Resource, spec: Value) -> Result<bool, CallError> {
        Ok(self.create::<Value>(reviews, None, &json!({"spec": spec})).await?["status"]["allowed"] == true)
    }
}
