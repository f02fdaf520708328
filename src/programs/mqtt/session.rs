//! The task behind a client: it connects, and after each failure says why and starts over.

use std::sync::Arc;
use std::time::{Duration, Instant};

use angd_core::fault::printable;
use tokio::sync::{mpsc, watch};

use super::dial::dial;
use super::live::{End, Live};
use super::other_daemons::Asking;
use super::shared::ClientShared;
use super::{ClientEvent, ClientOptions, Session};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
/// The longest pause between attempts. An attempt takes up to five seconds, so a broker is found within ten
/// of its return.
const LONGEST_PAUSE: Duration = Duration::from_secs(3);
/// A connection that lasted a minute was not part of a loop of failures.
const STEADY: Duration = Duration::from_secs(60);

pub async fn keep(
    shared: Arc<ClientShared>,
    mut watched: watch::Receiver<ClientOptions>,
    events: mpsc::Sender<ClientEvent>,
) {
    let _closed = shared.closed.clone().drop_guard();
    let mut held = match &watched.borrow().session {
        Session::Clean => None,
        Session::Persistent { held } => held.clone(),
    };
    let mut pause = FIRST_PAUSE;
    let (mut hang_ups, mut asking) = (0, Asking::NotYet);
    while !shared.closing.is_cancelled() {
        let options = watched.borrow_and_update().clone();
        let clean = options.session == Session::Clean || held.is_none();
        let started = Instant::now();
        let dialling = shared.closing.run_until_cancelled(dial(&options, clean));
        let end = match dialling.await {
            None => End::Closed,
            Some(Err(cause)) => End::Failed(cause),
            Some(Ok(connection)) => {
                let held = held.get_or_insert_default();
                let mut live = Live::new(&shared, options.clone(), connection, held, asking, clean);
                let end = live.run(&mut watched, &events).await;
                shared.outbox().detach();
                if live.asking == Asking::Awaited && matches!(end, End::HungUp | End::Failed(_)) {
                    asking = Asking::Forbidden;
                }
                // The broker sends unacknowledged messages again, but none of QoS 0.
                for event in live.undelivered {
                    shared.closing.run_until_cancelled(events.send(event)).await;
                }
                end
            }
        };
        if started.elapsed() > STEADY {
            (pause, hang_ups) = (FIRST_PAUSE, 0);
        }
        hang_ups = match end {
            End::HungUp => hang_ups + 1,
            _ => 0,
        };
        if hang_ups == 1 {
            // Most likely a restart, which is soon over.
            pause = FIRST_PAUSE;
        }
        let id = printable(&options.client_id, 100);
        let rival =
            format!("uses the client id \"{id}\"; give each its own client_id under [mqtt]");
        let cause = match end {
            End::Closed => return,
            End::Reconfigured => "connecting with new settings".into(),
            End::TakenOver => format!("another client {rival}"),
            // Most brokers do not say why.
            End::HungUp if hang_ups > 1 => {
                format!("the broker keeps closing the connection: probably another client {rival}")
            }
            End::HungUp => "the broker closed the connection".into(),
            End::Failed(cause) => cause,
        };
        let rest = async {
            let _ = events.send(ClientEvent::Down(cause)).await;
            tokio::time::sleep(pause).await;
        };
        shared.closing.run_until_cancelled(rest).await;
        pause = LONGEST_PAUSE.min(2 * pause);
    }
}
