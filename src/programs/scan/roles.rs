//! What a sensor's name says of its part in a home. A name may include those of its device and its integration.

use super::names::{any_listed, words};

/// Whether one of the phrases, which commas separate, is among the name's words.
pub fn says(phrases: &str, name: &str) -> bool {
    let name = format!(" {} ", words(name).join(" "));
    let mut phrases = phrases.split(", ");
    phrases.any(|phrase| name.contains(&format!(" {phrase} ")))
}

/// Whether it is what some program expects or plans, and no measurement.
pub fn is_forecast(name: &str) -> bool {
    const PROGRAMS: &str = "angd solcast predbat emhass";
    const PHRASES: &str = "forecast, forecasts, predicted, prediction, prognose, vorhersage, voorspelling, \
        tomorrow, next hour, power production now, power production next, energy production today, \
        energy current hour, highest peak time, estimated power production, estimated energy production, \
        pv estimate, p deferrable0, p deferrable1";
    // Enphase's gateway has a meter by the name of one of Forecast.Solar's sensors.
    let is_measured = says("envoy", name) && says("energy production today", name);
    any_listed(PROGRAMS, &words(name)) || says(PHRASES, name) && !is_measured
}

/// Whether it is a load that runs when power is cheap or to spare: a car's charger, or a diverter.
pub fn is_scheduled(name: &str) -> bool {
    const PHRASES: &str = "ev, evse, evcc, wallbox, car, vehicle, wall connector, charge point, chargepoint, \
        laadpaal, ladestation, openwb, openevse, easee, zaptec, zappi, ohme, keba, peblar, goecharger, \
        eddi, diverter";
    says(PHRASES, name)
}

pub fn is_heat_pump(name: &str) -> bool {
    const PHRASES: &str = "heat pump, heatpump, wärmepumpe, warmepumpe, waermepumpe, warmtepomp, värmepump, \
        varmepump, varmepumpe, pompe a chaleur, pompe à chaleur, ashp, gshp, altherma, aquarea, ecodan";
    says(PHRASES, name)
}

/// For a temperature: whether it is that of the air outside.
pub fn is_outdoor(name: &str) -> bool {
    const PHRASES: &str = "outdoor, outdoors, outside, außen, aussen, außentemperatur, aussentemperatur, \
        buiten, buitentemperatuur, exterior, exterieur, exterieure, extérieure, utomhus";
    says(PHRASES, name)
        && !says(
            "coil, compressor, discharge, dew, dewpoint, feels, min, max",
            name,
        )
}
