//! What every optimizer must do, on both likelihoods.

use super::*;

fn encode(value: &impl bincode::Encode) -> Vec<u8> {
    bincode::encode_to_vec(value, bincode::config::legacy()).unwrap()
}

/// Each method with a Gaussian, a two-class and a three-class network of the default kind.
fn cases() -> impl Iterator<Item = (Method, Shape)> {
    let shapes = |method| [1, 2, 3].map(|outputs| (method, shape(4, &[12], outputs, true)));
    Method::ALL.into_iter().flat_map(shapes)
}

fn start(method: Method, shape: &Shape) -> (Network, Optimizer, Random) {
    let mut random = Random::new(5);
    let network = Network::new(shape.clone(), &mut random);
    (network, Optimizer::new(&tuning(method), shape), random)
}

fn learn(optimizer: &mut Optimizer, network: &mut Network, problem: &TestProblem, size: usize) {
    for batch in problem.batch().parts(size) {
        optimizer.update(network, &batch).unwrap();
    }
}

#[test]
fn the_default_step_learns_a_curve_better_than_a_linear_model() {
    for (method, shape) in cases() {
        let linear = super::shape(4, &[], shape.outputs, true);
        let loss = |method, shape: &Shape, size| {
            let (mut network, mut optimizer, mut random) = start(method, shape);
            // Passes grow with the window, as they do in a new instance.
            for samples in (3..=13).map(|doublings| 1 << doublings) {
                optimizer.begin_pass(samples);
                let problem = TestProblem::new(shape, 2 * samples, &mut random);
                learn(&mut optimizer, &mut network, &problem, size);
            }
            TestProblem::new(shape, 2000, &mut random).loss(&network)
        };
        let best_linear = loss(Method::Ang, &linear, 8);
        for size in [8, 24] {
            let share = loss(method, &shape, size) / best_linear;
            assert!(share < 0.5, "{method:?}, {shape:?}, batch {size}: {share}");
        }
    }
}

#[test]
fn wild_but_clipped_samples_do_not_upset_the_default_step() {
    for (method, mut shape) in cases() {
        shape.inputs = 24;
        let (mut network, mut optimizer, mut random) = start(method, &shape);
        let mut problem = TestProblem::new(&shape, 1024, &mut random);
        // Inputs that all move together, one that is flat, and now and then a spike in all.
        for (index, x) in problem.x.chunks_mut(shape.inputs).enumerate() {
            let common = if index % 200 == 1 { 6.0 } else { x[1] };
            x[1..].fill(common);
            x[2] = 0.0;
        }
        let before = problem.loss(&network);
        problem.max_error = 6.0;
        for _ in 0..3 {
            optimizer.begin_pass(1024);
            for batch in problem.batch().parts(8) {
                let result = optimizer.update(&mut network, &batch);
                assert!(result.is_ok(), "{method:?}, {shape:?}");
            }
        }
        assert!(problem.loss(&network) < before, "{method:?}, {shape:?}");
    }
}

#[test]
fn a_restored_optimizer_continues_bit_for_bit_whatever_the_thread_did_before() {
    for (method, shape) in cases() {
        let (mut network, mut optimizer, mut random) = start(method, &shape);
        let problem = TestProblem::new(&shape, 100, &mut random);
        learn(&mut optimizer, &mut network, &problem, 24);
        let stored = encode(&(&network, &optimizer));

        // Leave NaN all over this thread's scratch memory.
        let wide = super::shape(9, &[20], 5, true);
        let (mut spoiled, mut spoiler, _) = start(method, &wide);
        spoiled.weights_mut().fill(f64::NAN);
        let noise = TestProblem::new(&wide, 40, &mut random);
        assert_eq!(spoiler.update(&mut spoiled, &noise.batch()), Err(Diverged));

        learn(&mut optimizer, &mut network, &problem, 13);
        let restored = std::thread::spawn(move || {
            let decoded = bincode::decode_from_slice(&stored, bincode::config::legacy());
            let (mut network, mut optimizer): (Network, Optimizer) = decoded.unwrap().0;
            assert!(optimizer.fits(&tuning(method), &shape));
            learn(&mut optimizer, &mut network, &problem, 13);
            encode(&(network, optimizer))
        });
        let unbroken = encode(&(network, optimizer));
        assert!(restored.join().unwrap() == unbroken, "{method:?}");
    }
}

#[test]
fn every_instruction_set_agrees_with_the_plain_path() {
    for (method, mut shape) in cases() {
        shape.hidden = vec![11, 5];
        let weights = |arch| {
            let (mut network, mut optimizer, mut random) = start(method, &shape);
            for batch in TestProblem::new(&shape, 100, &mut random).batch().parts(19) {
                optimizer.update_on(arch, &mut network, &batch).unwrap();
            }
            network.weights().to_vec()
        };
        let plain = weights(Arch::Scalar);
        for arch in instruction_sets() {
            assert_close(&weights(arch), &plain, 1e-10, (method, arch));
        }
    }
}

#[test]
fn damage_is_reported() {
    for (method, shape) in cases() {
        let (network, optimizer, mut random) = start(method, &shape);
        let problem = TestProblem::new(&shape, 8, &mut random);
        for damage in [f64::NAN, f64::INFINITY, 1e30] {
            let (mut network, mut optimizer) = (network.clone(), optimizer.clone());
            network.weights_mut()[3] = damage;
            let result = optimizer.update(&mut network, &problem.batch());
            assert_eq!(result, Err(Diverged));
        }
        let reckless = Tuning {
            rate: Some(1e12),
            ..tuning(method)
        };
        let result =
            Optimizer::new(&reckless, &shape).update(&mut network.clone(), &problem.batch());
        assert_eq!(result, Err(Diverged), "{method:?}");
    }
}

#[test]
fn the_printed_forms_report_an_inverse_that_is_no_longer_positive() {
    for method in [Method::AngPaper, Method::AngOnline] {
        let shape = shape(4, &[12], 1, true);
        let (mut network, _, mut random) = start(method, &shape);
        let settings = Tuning {
            rate: Some(1e-30),
            prior: Some(10.0),
            ..tuning(method)
        };
        let problem = TestProblem::new(&shape, 1, &mut random);
        let result = Optimizer::new(&settings, &shape).update(&mut network, &problem.batch());
        assert_eq!(result, Err(Diverged));
        assert!(network.is_whole());
    }
}

#[test]
fn a_state_fits_only_its_own_method_and_shape_and_has_the_size_stated() {
    for (method, shape) in cases() {
        let (_, optimizer, _) = start(method, &shape);
        for other in Method::ALL {
            assert_eq!(optimizer.fits(&tuning(other), &shape), other == method);
        }
        let wider = super::shape(5, &[12], shape.outputs, true);
        assert!(!optimizer.fits(&tuning(method), &wider));
        // Stored, a matrix has neither the padding nor the upper halves of its diagonal tiles.
        let (stored, held) = (encode(&optimizer).len(), method.state_bytes(&shape));
        assert!((held / 8..held + 100).contains(&stored), "{method:?}");
    }
}

#[test]
fn no_error_counts_for_more_than_the_limit() {
    for (method, shape) in cases().filter(|(_, shape)| shape.outputs == 1) {
        let weights = |glitch| {
            let (mut network, mut optimizer, mut random) = start(method, &shape);
            let mut problem = TestProblem::new(&shape, 8, &mut random);
            problem.y[2] = glitch;
            problem.max_error = 5.0;
            optimizer.update(&mut network, &problem.batch()).unwrap();
            network.weights().to_vec()
        };
        assert_eq!(weights(50.0), weights(1e200));
        assert_ne!(weights(50.0), weights(2.0));
    }
}

#[test]
fn the_reset_lets_ang_follow_a_change() {
    let shape = shape(4, &[12], 1, true);
    let loss = |reset| {
        let (mut network, mut optimizer, mut random) = start(Method::Ang, &shape);
        let problem = TestProblem::new(&shape, 8000, &mut random);
        learn(&mut optimizer, &mut network, &problem, 8);
        let mut shifted = TestProblem::new(&shape, 400, &mut random);
        shifted.y.iter_mut().for_each(|y| *y += 1.0);
        if reset {
            optimizer.begin_pass(400);
        }
        learn(&mut optimizer, &mut network, &shifted, 8);
        shifted.loss(&network)
    };
    assert!(loss(true) < 0.02 && loss(false) > 0.5);
}

#[test]
fn ang_stays_whole_on_labels_without_noise() {
    for method in [Method::Ang, Method::AngBlock, Method::Sng] {
        let shape = shape(4, &[12], 1, true);
        let (mut network, mut optimizer, mut random) = start(method, &shape);
        let mut problem = TestProblem::new(&shape, 8192, &mut random);
        problem.y = problem.x.chunks(4).map(|x| x[0] - x[3]).collect();
        for _ in 0..6 {
            optimizer.begin_pass(8192);
            learn(&mut optimizer, &mut network, &problem, 24);
        }
        assert!(problem.loss(&network) < 1e-4, "{method:?}");
    }
}

#[test]
fn a_schedule_must_meet_suns_conditions() {
    for kappa in [0.5, 0.0, -1.0, 1.01, f64::NAN] {
        let error = RobbinsMonro::new(10.0, kappa).unwrap_err();
        assert!(error.contains("above 0.5"));
    }
    assert!(RobbinsMonro::new(-1.0, 0.75).is_err());
    assert_eq!(RobbinsMonro::new(1.0, 1.0).unwrap().step(3), 0.25);
}
