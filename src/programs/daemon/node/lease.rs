//! What a node writes again and again to show that it is alive.

use serde::{Deserialize, Serialize};

use crate::cluster::{Key, Nats};
use crate::http::NodeHealth;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Lease {
    /// It rises with each.
    pub count: u64,
    /// Each partition that it serves, with the frame up to which it has published.
    pub published: Vec<(usize, u64)>,
    pub reaches_broker: bool,
    pub health: NodeHealth,
}

impl Lease {
    /// An empty one if there is none.
    pub async fn of(nats: &Nats, node: u64) -> anyhow::Result<Self> {
        Ok(serde_json::from_slice(&nats.get(Key::Lease(node)).await?).unwrap_or_default())
    }

    pub async fn write(&self, nats: &Nats, node: u64) -> anyhow::Result<()> {
        nats.put(Key::Lease(node), serde_json::to_vec(self)?).await
    }
}
