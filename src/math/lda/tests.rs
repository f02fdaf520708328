use super::*;

/// From ψ(x) = ln x − 1/2x − 1/12x² + …, taken a thousand steps up.
fn digamma(x: f64) -> f64 {
    let far = x + 1000.0;
    let steps: f64 = (0..1000).map(|i| 1.0 / (x + f64::from(i))).sum();
    far.ln() - 0.5 / far - 1.0 / (12.0 * far * far) - steps
}

#[test]
fn exp_digamma_agrees_with_the_definition() {
    const EULER: f64 = 0.577_215_664_901_532_9;
    assert!((digamma(1.0) + EULER).abs() < 1e-12);
    for x in [0.01, 0.1, 0.5, 1.0, 2.7, 5.999, 6.0, 40.0, 1e6] {
        assert!((exp_digamma(x).ln() - digamma(x)).abs() < 1e-8, "{x}");
    }
}

/// Equation 21 as written, with λ[k][w], an even start and a local step run far past convergence.
fn by_the_book(lambda: &[Vec<f64>], batch: &[&[usize]], corpus: f64, rho: f64) -> Vec<Vec<f64>> {
    let prior = 1.0 / lambda.len() as f64;
    let log_mean =
        |dirichlet: &[f64], i: usize| digamma(dirichlet[i]) - digamma(dirichlet.iter().sum());
    let mut tilde = vec![vec![prior; lambda[0].len()]; lambda.len()];
    for document in batch {
        let phi = |gamma: &[f64], k: usize, w: usize| {
            let term = |k: usize| (log_mean(gamma, k) + log_mean(&lambda[k], w)).exp();
            term(k) / (0..gamma.len()).map(term).sum::<f64>()
        };
        let mut gamma = vec![1.0; lambda.len()];
        for _ in 0..100 {
            let next = |k| prior + document.iter().map(|&w| phi(&gamma, k, w)).sum::<f64>();
            gamma = (0..gamma.len()).map(next).collect();
        }
        for (k, row) in tilde.iter_mut().enumerate() {
            for &w in *document {
                row[w] += corpus / batch.len() as f64 * phi(&gamma, k, w);
            }
        }
    }
    for (new, old) in tilde.iter_mut().flatten().zip(lambda.iter().flatten()) {
        *new = (1.0 - rho) * old + rho * *new;
    }
    tilde
}

#[test]
fn one_update_agrees_with_an_independent_calculation() {
    let lambda = [
        vec![9.0, 7.0, 0.4, 0.6, 2.0],
        vec![0.5, 1.0, 12.0, 0.4, 3.0],
        vec![0.4, 0.7, 0.5, 8.0, 1.5],
    ];
    let batch: [&[usize]; 2] = [&[0, 0, 1, 2, 2, 2, 4], &[3, 3, 4, 0, 3]];
    // Early in a stream, and then so late that the cap on D and the floor under ρ both hold.
    for (earlier, corpus, rho) in [(6, 8.0, 8f64.powf(-0.7)), (1_000_000, 50.0, 2.0 / 50.0)] {
        let mut lda = Lda::new(3, 2, 50, RobbinsMonro::new(4.0, 0.7).unwrap());
        lda.add_words(5, false, &mut Random::new(0));
        lda.lambda = (0..15).map(|cell| lambda[cell % 3][cell / 3]).collect();
        lda.add_up();
        lda.documents = earlier;
        let updated = batch.map(|document| {
            lda.infer(document);
            lda.end_document()
        });
        assert_eq!(updated, [false, true]);

        for (k, row) in by_the_book(&lambda, &batch, corpus, rho).iter().enumerate() {
            for (w, expected) in row.iter().enumerate() {
                let error = lda.row(w)[k] - expected;
                assert!(error.abs() < TOLERANCE, "{error} off {expected}");
            }
        }
    }
}

#[test]
fn a_thousand_themes_and_a_long_document_stay_finite() {
    let mut lda = Lda::new(1000, 1, 1, RobbinsMonro::default());
    lda.add_words(256, true, &mut Random::new(0));
    for document in [(0..128).collect::<Vec<_>>(), (0..256).collect()] {
        assert!((lda.infer(&document).iter().sum::<f64>() - 1.0).abs() < 1e-9);
        lda.end_document();
    }
}
