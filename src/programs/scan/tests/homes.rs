//! Homes on Home Assistant's Statestream, with the entities' names that their integrations give.

use angd_core::config::{Model, Settings, Source};
use angd_core::engine::rig::{DAY, HOUR, MINUTE, Micros, START, timestamp};
use serde_json::{Value, json};

use super::super::purpose::{candidates, proposals};
use super::super::{Survey, starter};
use super::assert_models;

const NOON: Micros = START + 12 * HOUR;

/// Solcast's attribute for the day from `midnight`, with a point for each `period`.
pub fn solcast(midnight: Micros, period: Micros, kw: impl Fn(Micros) -> f64) -> String {
    let starts = (0..DAY / period).map(|n| midnight + n * period);
    let point = |start: Micros| {
        let (time, kw) = (timestamp(start).to_string(), kw(start + period / 2));
        json!({ "period_start": time, "pv_estimate": kw, "pv_estimate10": 0.6 * kw })
    };
    Value::from_iter(starts.map(point)).to_string()
}

/// Hears each `OBJECT STATE [UNIT]` line as retained, at noon. An object without a domain is a sensor.
pub fn stream(base: &str, entities: &str, has_attributes: bool) -> Survey {
    let mut survey = Survey::default();
    survey.start = NOON;
    for line in entities.trim().lines() {
        let cells = Vec::from_iter(line.split_whitespace());
        let (domain, object) = cells[0].split_once('.').unwrap_or(("sensor", cells[0]));
        let mut send = |key: &str, payload: String| {
            let topic = format!("{base}/{domain}/{object}/{key}");
            survey.hear(&topic, payload.as_bytes(), None);
        };
        send("state", cells[1].into());
        if !has_attributes {
            continue;
        }
        send("last_updated", timestamp(NOON).to_string());
        send("friendly_name", json!(object.replace('_', " ")).to_string());
        send("supported_features", "3".into());
        send("temperature", "8.5".into());
        let Some(unit) = cells.get(2) else { continue };
        let (class, state_class) = match *unit {
            "W" | "kW" => ("power", "measurement"),
            "Wh" | "kWh" | "MWh" => ("energy", "total_increasing"),
            "m³" | "L" if object.contains("gas") => ("gas", "total_increasing"),
            "m³" | "L" => ("water", "total_increasing"),
            "L/min" => ("volume_flow_rate", "measurement"),
            "°C" => ("temperature", "measurement"),
            "V" => ("voltage", "measurement"),
            "%" => ("battery", "measurement"),
            _ => ("monetary", "total"),
        };
        send("unit_of_measurement", json!(unit).to_string());
        send("device_class", json!(class).to_string());
        send("state_class", json!(state_class).to_string());
    }
    survey
}

/// A source by its entity, with its sign; `k` if it is divided by 1000, and `~` if it counts for nothing.
fn entity(source: &Source) -> String {
    let topic = source.topic.as_str();
    assert_eq!(source.topic.wildcards(), 0, "{topic}");
    let object = topic.trim_end_matches("/state");
    let object = object.split_once("/sensor/").map_or(topic, |(_, id)| id);
    let sign = if source.scale < 0.0 { "-" } else { "" };
    let size = match source.scale.abs() {
        1.0 => "",
        0.001 => "/k",
        1000.0 => "*k",
        _ => "~",
    };
    format!("{sign}{object}{size}")
}

fn outline(model: &Model) -> Option<String> {
    let kind = match (model.task.has_curve(), model.task.is_watch()) {
        (true, _) => "curve",
        (_, true) => "watch",
        _ => return None,
    };
    let mut parts = vec![kind.to_owned()];
    for (place, source) in model.sources().enumerate() {
        parts.extend(source.is_other_forecast.then(|| "against".into()));
        let is_given = model.task.is_watch() && model.watched[0].given.contains(&place);
        parts.extend(is_given.then(|| "given".into()));
        parts.extend([source].into_iter().chain(&source.add).map(entity));
        parts.extend(source.counter.then(|| "counter".into()));
    }
    Some(parts.join(" "))
}

/// The curves and watches that run.
fn outlines(mut survey: Survey) -> Vec<String> {
    // The page's listener closes a survey again and again.
    survey.close();
    let (first, _) = starter::models(&survey, &Default::default());
    survey.close();
    let (text, _) = starter::models(&survey, &Default::default());
    assert_eq!(first, text);
    for series in candidates(&survey) {
        assert!(series.name.ends_with("/state"), "{}", series.name);
    }
    let settings = Settings::from_toml(&text).unwrap();
    let outlines = settings.models.iter().filter_map(|model| outline(model));
    outlines.collect()
}

#[track_caller]
fn assert_home(entities: &str, expected: &[&str]) {
    let homes = [("homeassistant", true), ("home/to_angd", false)];
    for (base, has_attributes) in homes {
        let found = outlines(stream(base, entities, has_attributes));
        assert_eq!(found, expected, "attributes: {has_attributes}");
    }
}

const FORECASTS: &str = "energy_production_today 14.2 kWh
    energy_production_today_remaining 6.1 kWh
    energy_production_tomorrow 9.8 kWh
    energy_current_hour 1.9 kWh
    energy_next_hour 1.7 kWh
    power_production_now 1950 W
    power_production_next_12hours 0 W
    solcast_pv_forecast_forecast_today 15.3 kWh
    solcast_pv_forecast_forecast_tomorrow 11.0 kWh
    solcast_pv_forecast_power_now 2100 W
    p_load_forecast 640 W
    p_deferrable0 2000 W
    angd_house_load_today 7.25 kWh
    angd_house_load_upper 1.3 kW";

#[test]
fn forecasts_alone_give_no_model() {
    for has_attributes in [true, false] {
        let mut survey = stream("ha", FORECASTS, has_attributes);
        survey.close();
        assert_eq!(
            starter::models(&survey, &Default::default()),
            (String::new(), 0)
        );
    }
    assert_models(
        r#"solcast/roof {"power":~}
        emhass/plan {"p_load_power":~}
        weather {"forecast":{"temperature":~},"humidity":~}
        site/ml/house/prediction {"value":~,"lower":~,"upper":~}
        site/ml/pump/alarm {"state":"on","observed":~,"expected":~}"#,
        &["weather humidity %"],
    );
}

#[test]
fn a_renamed_forecast_is_known_by_its_attributes() {
    let mut survey = stream("ha", "pv_power 3.1 kW\nroof_pv_energy 12 kWh", true);
    survey.hear("ha/sensor/pv_power/why", br#"{"usual":3.1}"#, None);
    let credit = br#""Data retrieved from Solcast""#;
    survey.hear("ha/sensor/roof_pv_energy/attribution", credit, None);
    assert_eq!(outlines(survey), [""; 0]);
}

#[test]
fn an_enphase_home_has_a_sensor_for_its_load() {
    assert_home(
        &format!(
            "envoy_122238_current_power_production 3.412 kW
            envoy_122238_current_power_consumption 8.104 kW
            envoy_122238_current_net_power_consumption 4.692 kW
            envoy_122238_energy_production_today 11.2 kWh
            envoy_122238_energy_production_last_seven_days 98.1 kWh
            envoy_122238_energy_consumption_last_seven_days 140.6 kWh
            envoy_122238_lifetime_energy_production 21.4 MWh
            envoy_122238_lifetime_net_energy_production 12.9 MWh
            inverter_482243031 281 W
            inverter_482243031_lifetime_energy_production 801.2 kWh
            inverter_482243032 279 W
            inverter_482243032_lifetime_energy_production 799.0 kWh
            wallbox_pulsar_charging_power 7.2 kW
            wallbox_pulsar_max_available_power 32 A
            wallbox_pulsar_added_grid_energy 9.1 kWh
            garage_freezer_temperature -18.5 °C
            kitchen_fridge_temperature 4.1 °C
            {FORECASTS}"
        ),
        &[
            "curve envoy_122238_current_power_consumption -wallbox_pulsar_charging_power",
            "curve envoy_122238_current_power_production",
            "watch garage_freezer_temperature",
            "watch kitchen_fridge_temperature",
        ],
    );
}

#[test]
fn a_dutch_home_adds_solar_to_its_smart_meter_and_watches_water_and_heat_pump() {
    assert_home(
        "p1_meter_power -1204 W
        p1_meter_power_phase_1 -1510 W
        p1_meter_energy_import 10432.1 kWh
        p1_meter_energy_import_tariff_1 6001.0 kWh
        p1_meter_energy_export 5120.9 kWh
        p1_meter_energy_import_cost 812.4 EUR
        energy_socket_power 61 W
        energy_socket_energy_import 88.2 kWh
        solaredge_current_power 1830.5 W
        solaredge_energy_today 7120 Wh
        solaredge_energy_this_month 91200 Wh
        solaredge_lifetime_energy 18200400 Wh
        peblar_ev_charger_power 0 W
        peblar_ev_charger_session_energy 0 kWh
        gas_meter_gas_consumption 3120.4 m³
        watermeter_total_water_usage 412.118 m³
        watermeter_water_usage 0 L/min
        blackbird_heat_pump_input_power 640 W
        blackbird_heat_pump_water_outlet_temperature 33.5 °C
        blackbird_heat_pump_water_target_temperature 34 °C
        blackbird_heat_pump_room_temperature_setpoint 20 °C
        blackbird_heat_pump_outside_temperature 6.5 °C
        pixel_8_battery_power -0.8 W
        number.pv_power_limit 100 %
        sun.sun above_horizon",
        &[
            "curve p1_meter_power/k solaredge_current_power/k -peblar_ev_charger_power/k",
            "curve solaredge_current_power/k",
            "watch blackbird_heat_pump_input_power blackbird_heat_pump_water_outlet_temperature \
             given blackbird_heat_pump_outside_temperature",
            "watch watermeter_total_water_usage counter",
        ],
    );
}

pub const FRONIUS: &str = "solarnet_power_grid -800.4 W
    solarnet_power_grid_import 0 W
    solarnet_power_grid_export 800.4 W
    solarnet_power_battery -1500.1 W
    solarnet_power_battery_charge 1500.1 W
    solarnet_power_battery_discharge 0 W
    solarnet_power_photovoltaics 2900.5 W
    solarnet_power_load -600 W
    solarnet_total_energy 9100300 Wh
    go_e_wallbox_power 0 W";

#[test]
fn a_battery_is_counted_only_where_its_direction_is_certain() {
    assert_home(
        FRONIUS,
        &[
            "curve solarnet_power_grid~ solarnet_power_grid_import/k -solarnet_power_grid_export/k \
             solarnet_power_photovoltaics/k -solarnet_power_battery_charge/k \
             solarnet_power_battery_discharge/k -go_e_wallbox_power/k",
            "curve solarnet_power_photovoltaics/k",
        ],
    );
    assert_home(
        "grid_import_power 0 W
        grid_export_power 310 W
        inverter_input_power 2400 W
        batteries_charge_discharge_power 1500 W",
        &["curve inverter_input_power/k", "curve grid_import_power/k"],
    );
}

#[test]
fn a_powerwall_reports_in_kilowatts_and_its_car_is_not_taken_off_twice() {
    assert_home(
        "my_home_load_power 1.21 kW
        my_home_solar_power 4.05 kW
        my_home_battery_power -2.84 kW
        my_home_grid_power 0 kW
        my_home_grid_exported_from_solar 3.2 kWh
        my_home_consumer_imported_from_grid 2.1 kWh
        my_home_solar_generated 12.0 kWh
        my_home_generator_power 0 kW
        my_home_grid_services_power 0 kW
        my_home_wall_connector_power 0 kW
        my_car_charger_power 0 kW",
        &[
            "curve my_home_load_power -my_home_wall_connector_power",
            "curve my_home_solar_power",
        ],
    );
}

#[test]
fn each_solar_source_gets_a_curve_also_at_night_and_totals_are_added_up() {
    assert_home(
        "grid_import_energy 8120.41 kWh
        grid_export_energy 3011.03 kWh
        grid_power -3 W
        roof_pv_energy_total 9000.27 kWh
        roof_pv_energy_today 0 kWh
        garage_pv_energy_total 1200.7 kWh
        garage_pv_power unavailable W
        guest_house_power 120 W
        ups_load 40 %",
        &[
            "curve grid_power~ grid_import_energy -grid_export_energy garage_pv_energy_total roof_pv_energy_total counter",
            "curve garage_pv_power/k",
            "curve roof_pv_energy_total counter",
        ],
    );
}

#[test]
fn an_inverters_inputs_are_not_counted_beside_their_total() {
    assert_home(
        "imeon_pv_power_1 900 W
        imeon_pv_power_2 700 W
        imeon_pv_power_total 1600 W
        imeon_grid_consumption_power 0 W
        imeon_grid_injection_power 1100 W
        imeon_grid_power -1100 W
        ez1_power_of_p1 210 W",
        &[
            "curve imeon_grid_power~ imeon_grid_consumption_power/k -imeon_grid_injection_power/k imeon_pv_power_total/k",
            "curve imeon_pv_power_total/k",
        ],
    );
}

#[test]
fn a_flat_has_its_import_as_its_load_and_plugs_leave_room_for_watches() {
    let plugs = (1..30).map(|n| format!("plug_{n}_power {n} W\nplug_{n}_energy {n}.5 kWh\n"));
    let plugs = String::from_iter(plugs) + "water_meter_volume 81200 L\n";
    assert_home(
        &format!(
            "{plugs}electricity_meter_power_consumption 0.412 kW
            electricity_meter_power_production 0 kW
            electricity_meter_energy_consumption_tarif_1 4100.2 kWh"
        ),
        &[
            "curve electricity_meter_power_consumption",
            "watch water_meter_volume counter",
        ],
    );
    let found = outlines(stream("ha", &plugs, true));
    let first = [
        "watch water_meter_volume counter",
        "curve plug_10_energy counter",
    ];
    assert_eq!(found[..2], first);
}

#[test]
fn tomorrows_series_is_the_other_forecast_of_a_sole_solar_curve() {
    let with_series = |entities: &str| {
        let mut survey = stream("ha", &format!("{entities}\n{FORECASTS}"), true);
        for (day, name) in (0..).zip(["today", "tomorrow", "day_3"]) {
            for (key, period) in [("detailedForecast", 30 * MINUTE), ("detailedHourly", HOUR)] {
                let topic = format!("ha/sensor/solcast_pv_forecast_forecast_{name}/{key}");
                let series = solcast(START + day * DAY, period, |_| 1.5);
                survey.hear(&topic, series.as_bytes(), None);
            }
        }
        outlines(survey)
    };
    assert_eq!(
        with_series("pv_power 2100 W\npv1_power 1000 W\npv2_power 1100 W"),
        ["curve pv_power/k against solcast_pv_forecast_forecast_tomorrow/detailedForecast"]
    );
    assert_eq!(
        with_series("east_solar_power 1000 W\nwest_solar_power 1100 W"),
        ["curve east_solar_power/k", "curve west_solar_power/k"]
    );

    let mut survey = stream("ha", "solar_power 900 W", true);
    let times = (0..96).map(|n| timestamp(START + DAY + n * 15 * MINUTE).to_string());
    let watts = Value::from_iter(times.map(|time| (time, 800))).to_string();
    let topic = "ha/sensor/energy_production_tomorrow/watts";
    survey.hear(topic, watts.as_bytes(), None);
    assert_eq!(
        outlines(survey),
        ["curve solar_power/k against energy_production_tomorrow/watts/k"]
    );
}

#[test]
fn a_heat_pump_is_given_the_weather_on_any_layout_and_by_its_meter() {
    let entities = "altherma_energy_total 4100.5 kWh\nweather.home cloudy\npv_power 0 W";
    let mut survey = stream("ha", entities, true);
    survey.close();
    let of_energy = proposals(&survey).into_iter();
    let of_energy = Vec::from_iter(of_energy.map(|one| one.is_of_energy_or_water()));
    assert_eq!(of_energy[..2], [true, false]);
    assert_eq!(
        outlines(survey)[1],
        "watch altherma_energy_total counter given ha/weather/home/temperature"
    );
    assert_models(
        r#"heatpump/state {"flow_temp":3~,"outdoor_temp":~}"#,
        &[
            "heatpump/state flow_temp outdoor_temp watch",
            "heatpump/state outdoor_temp °C",
        ],
    );
}
