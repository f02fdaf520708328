//! What a scan has heard, for a terminal.

use std::fmt::Write;

use angd_core::fault::printable;

use super::survey::{MAX_FIELDS, MAX_FIELDS_PER_TOPIC, MAX_TOPIC_BYTES, MAX_TOPICS, Survey};

impl Survey {
    /// Each topic with its rate, fields and latest values, safe for a terminal.
    pub fn report(&self) -> String {
        let mut text = String::new();
        for (name, topic) in &self.topics {
            let rate = match topic.interval() {
                Some(seconds) if seconds < 0.5 => format!("{:.0} a second", 1.0 / seconds),
                Some(seconds) => format!("every {seconds:.1} s"),
                None if topic.live == 0 => "only retained or announced".into(),
                None => format!("{} in {:.0} s", topic.live, self.seconds),
            };
            let _ = writeln!(text, "\n{}  ({rate})", printable(name, MAX_TOPIC_BYTES));
            if let Some(why) = &topic.birth_refusal {
                let _ = writeln!(text, "  Its Sparkplug birth cannot be read: {why}");
            } else if topic.lacks_birth {
                text += "  Sparkplug metrics that only its next birth names; scan while its node restarts\n";
            }
            for field in &topic.fields {
                let path = match field.path.as_str() {
                    "" => "(payload)".into(),
                    path => printable(path, 256),
                };
                let note = topic.objection(name, field);
                let note = note.map_or(String::new(), |why| format!("left out: {why}"));
                let line = format!("  {path:<28} {:<20} {note}", field.latest);
                let _ = writeln!(text, "{}", line.trim_end());
            }
        }
        let _ = writeln!(
            text,
            "\nTopics heard: {}. Messages passed over as commands, discovery or angd's own: {}.",
            self.topics.len(),
            self.ignored
        );
        if self.full {
            let _ = writeln!(
                text,
                "Some were left out: a scan keeps {MAX_TOPICS} topics of up to {MAX_TOPIC_BYTES} \
                 bytes, {MAX_FIELDS_PER_TOPIC} fields of each and {MAX_FIELDS} in all. \
                 Narrow it with --topic."
            );
        }
        text
    }
}
