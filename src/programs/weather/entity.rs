//! A weather entity's forecast in the units of Open-Meteo's, so that a model can go from one to the other.

use std::f64::consts::TAU;

use angd_core::time::{DAY, HOUR, Micros, YEAR};
use serde_json::{Map, Value};

use super::Hours;

/// The sine of the sun's height, to within about a degree.
fn sun_height([latitude, longitude]: [f64; 2], time: Micros) -> f64 {
    let year = TAU * time.rem_euclid(YEAR) as f64 / YEAR as f64;
    // The first terms of Spencer's series (1971), in radians.
    let declination =
        0.006918 - 0.399912 * year.cos() + 0.070257 * year.sin() - 0.006758 * (2.0 * year).cos();
    let ahead = 0.001868 * year.cos()
        - 0.032077 * year.sin()
        - 0.014615 * (2.0 * year).cos()
        - 0.040849 * (2.0 * year).sin();
    let hour =
        TAU * (time.rem_euclid(DAY) as f64 / DAY as f64 - 0.5) + longitude.to_radians() + ahead;
    let latitude = latitude.to_radians();
    latitude.sin() * declination.sin() + latitude.cos() * declination.cos() * hour.cos()
}

/// W/m² on level ground in the hour up to `end`, under `clouds` percent of cover (Kasten and Czeplak, 1980).
fn sun(place: [f64; 2], end: Micros, clouds: f64) -> f64 {
    let clear = (910.0 * sun_height(place, end - HOUR / 2) - 30.0).max(0.0);
    (clear * (1.0 - 0.75 * (clouds / 100.0).clamp(0.0, 1.0).powf(3.4))).round()
}

/// For a service that gives only a word for the sky.
fn usual_clouds(condition: &str) -> f64 {
    match condition {
        "sunny" | "clear-night" | "windy" => 10.0,
        "partlycloudy" => 50.0,
        "" | "exceptional" => f64::NAN,
        _ => 95.0,
    }
}

fn in_our_unit(value: f64, unit: &str) -> f64 {
    match unit {
        "°F" => (value - 32.0) / 1.8,
        "m/s" => value * 3.6,
        "mph" => value * 1.609,
        "kn" => value * 1.852,
        "ft/s" => value * 1.097,
        "Beaufort" => 3.01 * value.powf(1.5),
        "in" => value * 25.4,
        _ => value,
    }
}

/// `unit_of` gives the unit of one of the forecast's fields. No entity forecasts the sun, so that is worked out
/// from the clouds, where the forecast is by the hour.
pub fn of_entity<'u>(
    forecast: &[(Micros, Map<String, Value>)],
    unit_of: impl Fn(&str) -> &'u str,
    place: Option<[f64; 2]>,
) -> Hours {
    let is_hourly = forecast
        .windows(2)
        .next()
        .is_some_and(|pair| pair[1].0 - pair[0].0 <= HOUR);
    let hour = |(time, fields): &(Micros, Map<String, Value>)| {
        let number = |name: &str| Some(in_our_unit(fields.get(name)?.as_f64()?, unit_of(name)));
        let get = |name| number(name).unwrap_or(f64::NAN);
        let condition = fields.get("condition").and_then(Value::as_str);
        let clouds =
            number("cloud_coverage").unwrap_or(usual_clouds(condition.unwrap_or_default()));
        let sun = place
            .filter(|_| is_hourly)
            .map_or(f64::NAN, |place| sun(place, *time, clouds));
        // A day's forecast has its highest temperature, and its lowest.
        let temperature =
            get("temperature").midpoint(number("templow").unwrap_or(get("temperature")));
        (
            *time,
            [
                temperature,
                sun,
                clouds,
                get("wind_speed"),
                get("humidity"),
                get("precipitation"),
            ],
        )
    };
    forecast.iter().map(hour).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn at(text: &str) -> Micros {
        text.parse::<jiff::Timestamp>().unwrap().as_microsecond()
    }

    /// At noon on a solstice it is 90° less the latitude, give or take the tropics' 23.44°.
    #[test]
    fn the_sun_stands_where_geometry_has_it() {
        for (place, noon, degrees) in [
            ([48.1, 11.6], "2027-06-21T11:15Z", 65.3),
            ([48.1, 11.6], "2027-12-22T11:12Z", 18.5),
            ([-33.9, 151.2], "2027-12-22T01:53Z", 79.5),
        ] {
            let height = |time| sun_height(place, time).asin().to_degrees();
            assert!((height(at(noon)) - degrees).abs() < 1.0, "{noon}");
            assert!((height(at(noon) - 3 * HOUR) - height(at(noon) + 3 * HOUR)).abs() < 1.0);
        }
    }

    #[test]
    fn an_american_forecast_comes_out_metric_with_its_sun() {
        let hour = |time, fields: Value| (at(time), fields.as_object().unwrap().clone());
        let forecast = [
            hour(
                "2027-06-21T11:00Z",
                json!({"temperature": 68, "wind_speed": 10, "condition": "sunny"}),
            ),
            hour(
                "2027-06-21T12:00Z",
                json!({"temperature": 50, "cloud_coverage": 100}),
            ),
            hour(
                "2027-06-21T23:00Z",
                json!({"temperature": null, "condition": "rainy"}),
            ),
        ];
        let unit = |name: &str| match name {
            "temperature" => "°F",
            "wind_speed" => "mph",
            _ => "",
        };
        let hours = Vec::from_iter(of_entity(&forecast, unit, Some([48.1, 11.6])).into_values());
        assert!((hours[0][0] - 20.0).abs() < 1e-9 && (hours[0][3] - 16.09).abs() < 0.01);
        assert!((750.0..850.0).contains(&hours[0][1]) && (150.0..250.0).contains(&hours[1][1]));
        assert!(hours[2][0].is_nan() && hours[2][1] == 0.0 && hours[0][4].is_nan());
    }
}
