//! The client against the embedded broker.

use super::*;
use crate::config::{self, Login, Mqtt, Protocol, Secret};

fn login(password: &str) -> Login {
    Login {
        user: "ada".into(),
        password: Secret(password.into()),
    }
}

async fn broker(users: Vec<Login>) -> broker::Broker {
    let settings = config::BrokerSettings {
        listen: ([127, 0, 0, 1], 0).into(),
        users,
        allow_anonymous: false,
        certificate: None,
    };
    broker::Broker::start(&settings, "angd", Vec::new(), events().0)
        .await
        .unwrap()
}

/// Why a client cannot connect and subscribe.
async fn failure(mqtt: Mqtt, filter: &str) -> Option<String> {
    let outcome = Client::connect(ClientOptions::new(mqtt, "test", &[filter])).await;
    outcome.err().map(|error| error.to_string())
}

async fn take(events: &mut ClientEvents, count: usize) -> Vec<Message> {
    let mut taken = Vec::new();
    while taken.len() < count {
        let event = tokio::time::timeout(std::time::Duration::from_secs(30), events.recv());
        if let ClientEvent::Messages(messages) = event.await.unwrap().unwrap() {
            taken.extend(messages);
        }
    }
    taken
}

#[tokio::test]
async fn messages_arrive_in_order_and_only_stored_ones_count_as_retained() {
    for protocol in [Protocol::V5, Protocol::V311] {
        let broker = broker(Vec::new()).await;
        let mqtt = Mqtt {
            protocol,
            login: None,
            ..broker.mqtt()
        };
        let connect = |filters| Client::connect(ClientOptions::new(mqtt.clone(), "test", filters));
        let (sender, _events) = connect(&[]).await.unwrap();
        sender.publish(Publish::at_least_once("état/x", "old").retained());
        sender.flushed().await;
        let (_receiver, mut events) = connect(&["état/+"]).await.unwrap();
        let old = take(&mut events, 1).await;
        assert!(old[0].retained && old[0].payload == "old");

        for number in 0..500 {
            let message = Publish::at_least_once("état/x", number.to_string());
            sender.send(message.retained()).await;
        }
        sender.close().await;
        for (number, message) in take(&mut events, 500).await.iter().enumerate() {
            assert!(!message.retained && message.payload == number.to_string());
        }
    }
}

#[tokio::test]
async fn a_broker_with_users_admits_only_them() {
    let broker = broker(vec![login("right")]).await;
    let connect = |login| {
        let mqtt = Mqtt {
            login,
            ..broker.mqtt()
        };
        failure(mqtt, "#")
    };
    assert_eq!(connect(Some(login("right"))).await, None);
    let wrong = connect(Some(login("wrong!"))).await.unwrap();
    assert!(wrong.contains("wrong user or password") && !wrong.contains("wrong!"));
    let anonymous = connect(None).await.unwrap();
    assert!(anonymous.contains("wants a user and password"));
}

#[tokio::test]
async fn a_shared_subscription_is_refused() {
    let broker = broker(Vec::new()).await;
    for protocol in [Protocol::V5, Protocol::V311] {
        let mqtt = Mqtt {
            protocol,
            ..broker.mqtt()
        };
        let error = failure(mqtt, "$share/g/a").await.unwrap();
        assert!(error.contains("refused the subscription"), "{error}");
    }
}
