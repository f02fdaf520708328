//! The network's function.

use super::*;

#[test]
fn parameter_counts_are_the_papers() {
    let sizes = [
        (shape(4, &[10], 1, false), 61),
        (shape(2, &[30], 2, false), 152),
        (shape(2, &[100], 1, false), 401),
        (shape(4, &[12], 1, true), 77),
        (shape(4, &[], 1, true), 5),
    ];
    for (shape, parameters) in sizes {
        assert_eq!(shape.parameters(), parameters);
        assert!(Network::new(shape, &mut Random::new(1)).is_whole());
    }
}

#[test]
fn the_output_is_that_of_tanh_units_and_a_skip() {
    let mut network = Network::new(shape(1, &[2], 1, true), &mut Random::new(1));
    (network.weights_mut()).copy_from_slice(&[0.1, 0.2, 0.3, -0.4, 0.5, 0.6, 0.7, 0.8]);
    let expected = 0.5 + 0.6 * 0.5f64.tanh() + 0.7 * (-0.5f64).tanh() + 1.6;
    assert_close(&output(&network, &[2.0]), &[expected], 1e-15, "");
}

#[test]
fn added_inputs_leave_the_function_as_it_was() {
    for shape in [
        shape(2, &[5, 3], 2, true),
        shape(2, &[4], 1, false),
        shape(2, &[], 3, false),
    ] {
        let mut network = rough_network(&shape, &mut Random::new(2));
        let before = output(&network, &[0.3, -1.0]);
        network.add_inputs(2);
        assert!(network.is_whole());
        assert_eq!(output(&network, &[0.3, -1.0, 5.0, -7.0]), before);
    }
}

#[test]
fn softmax_survives_huge_logits() {
    let mut logits = [1000.0, 1000.0 + 3f64.ln(), -1000.0];
    softmax(&mut logits);
    assert_close(&logits, &[0.25, 0.75, 0.0], 1e-12, "");
}
