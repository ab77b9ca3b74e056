"""The sources against the libraries whose objects and conventions they accept.

Each test imports its own library: that takes seconds, and at the top every worker would spend them.
"""

import itertools
import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import statgrav as sg
from statgrav.data.examples import ground_state, ising_hamiltonian, xxz_hamiltonian


def assert_purities(data, purity):
    "Every region of a short chain has the purity that another library gives it."
    for size in range(1, data.sites):
        for region in itertools.combinations(range(data.sites), size):
            assert_allclose(data.purity(region), purity(list(region)), rtol=1e-9, err_msg=str(region))


@pytest.mark.parametrize("dims", [[2] * 5, [2, 3, 4, 2]])
@pytest.mark.parametrize("make", ["rand_ket", "rand_dm"])
def test_qutip(make, dims):
    import qutip

    state = getattr(qutip, make)(dims, seed=0)
    for form in (state, state.dag(), state.to("csr"), state.to("dia")):
        data = sg.from_state(form)
        assert data.chain.pure == state.isket
        assert_purities(data, lambda region: state.ptrace(region).purity())


@pytest.mark.parametrize("decay_rate", [0, 1e-3])
def test_qutip_mesolve_at_its_default_tolerances(decay_rate):
    import qutip

    hamiltonian = qutip.Qobj(ising_hamiltonian(5), dims=[[2] * 5] * 2)
    initial = qutip.ket2dm(qutip.basis([2] * 5, [0] * 5))
    decay = [decay_rate**0.5 * qutip.expand_operator(qutip.sigmam(), [2] * 5, 0)]
    rho = qutip.mesolve(hamiltonian, initial, [0, 10], c_ops=decay).final_state
    assert rho.eigenenergies()[0] < -1e-6
    data = sg.from_state(rho)
    assert data.chain.pure == (decay_rate == 0)
    assert_allclose(data.purities, [rho.ptrace(region).purity() for region in data.regions], rtol=3e-4)


def test_qutip_von_neumann_entropies_and_restricted_excitations():
    import qutip

    rho = qutip.rand_dm([2, 3, 2], seed=0)
    data = sg.from_state(rho, renyi_index=1)
    assert_allclose(
        data.entropies, [qutip.entropy_vn(rho.ptrace(region)) for region in data.regions], rtol=1e-10
    )
    ket = qutip.enr_fock([2, 2, 2], 1, [1, 0, 0]) + qutip.enr_fock([2, 2, 2], 1, [0, 1, 0])
    for state in (ket, ket.dag(), ket.proj()):
        assert_allclose(sg.from_state(state).entropy([[0], [1], [2]]), [np.log(2), np.log(2), 0], atol=1e-12)


def test_qutip_objects_that_are_not_states():
    import qutip

    with pytest.raises(ValueError, match="'super' is not a state"):
        sg.from_state(qutip.to_super(qutip.sigmax()))
    with pytest.raises(ValueError, match="negative eigenvalue"):
        sg.from_state(qutip.tensor(qutip.sigmaz(), qutip.sigmaz()))


@pytest.mark.parametrize("dims", [(2,) * 5, (2, 3, 4, 2)])
@pytest.mark.parametrize("make", ["random_statevector", "random_density_matrix"])
def test_qiskit(make, dims):
    from qiskit import quantum_info as qi

    state = getattr(qi, make)(dims, seed=0)

    def purity(region):
        return (
            qi.partial_trace(state, [site for site in range(len(dims)) if site not in region]).purity().real
        )

    assert_purities(sg.from_state(state), purity)


def build_bell_circuit():
    from qiskit import QuantumCircuit

    circuit = QuantumCircuit(3)
    circuit.h(0)
    circuit.cx(0, 1)
    return circuit


@pytest.mark.filterwarnings("ignore:Treating CircuitInstruction")
def test_a_qiskit_circuit_is_not_a_state():
    with pytest.raises(ValueError, match="the state must be an array"):
        sg.from_state(build_bell_circuit())


def test_a_qiskit_operator_has_qubit_zero_as_site_zero():
    from qiskit import quantum_info as qi

    rho = qi.DensityMatrix(build_bell_circuit())
    for operator in (qi.Operator(rho), qi.SparsePauliOp.from_operator(qi.Operator(rho))):
        assert_allclose(sg.from_state(operator).purity([[0], [1], [2]]), [0.5, 0.5, 1], rtol=1e-12)
    with pytest.raises(ValueError, match="a channel"):
        sg.from_state(qi.Choi(qi.Operator(np.eye(2))))


def assert_bell_and_spectator(data, max_error):
    "Sites 0 and 1 of `data` are a Bell pair and site 2 is pure, within errors below `max_error`."
    _, purities, errors = data.readings(data.chain.masks([[0], [1], [2], [0, 1], [1, 2]]))
    assert (np.abs(purities - [0.5, 0.5, 1, 1, 0.5]) < 4 * errors).all()
    assert errors.max() < max_error


def test_qiskit_randomized_measurements():
    from qiskit import quantum_info as qi
    from qiskit.primitives import BitArray, StatevectorSampler

    rng, circuits = np.random.default_rng(0), []
    for _ in range(150):
        circuit = build_bell_circuit()
        for qubit in range(3):
            circuit.unitary(qi.random_unitary(2, seed=rng), qubit)
        circuit.measure_all()
        circuits.append(circuit)
    results = StatevectorSampler(seed=rng).run(circuits, shots=60).result()
    arrays = [result.data.meas for result in results]
    expected = sg.from_measurements([array.get_counts() for array in arrays])
    assert_bell_and_spectator(expected, 0.06)
    for outcomes, options in [
        (results, {}),
        (arrays, {}),
        (BitArray(np.stack([array.array for array in arrays]), 3), {}),
        ([array.get_bitstrings() for array in arrays], {}),
        ([array.get_int_counts() for array in arrays], {}),
        ([array.to_bool_array() for array in arrays], {"bit_order": "little"}),
    ]:
        assert_allclose(sg.from_measurements(outcomes, **options).purities, expected.purities, rtol=1e-12)


def test_qiskit_tomography_with_pauli_labels_and_an_unused_register():
    from qiskit import ClassicalRegister
    from qiskit.primitives import StatevectorSampler
    from qiskit.quantum_info import PauliList

    labels, circuits = ["".join(label) for label in itertools.product("XYZ", repeat=3)], []
    for label in labels:
        circuit = build_bell_circuit()
        circuit.add_register(ClassicalRegister(1, "unused"))
        for qubit, basis in enumerate(reversed(label)):
            if basis == "Y":
                circuit.sdg(qubit)
            if basis != "Z":
                circuit.h(qubit)
        circuit.measure_all()
        circuits.append(circuit)
    results = StatevectorSampler(seed=np.random.default_rng(0)).run(circuits, shots=300).result()
    counts = [result.data.meas.get_counts() for result in results]
    for bases in (labels, PauliList(labels)):
        assert_bell_and_spectator(sg.from_measurements(counts, bases=bases), 0.01)
    with pytest.raises(
        ValueError, match=r"sites \[0\] never changes, so they are an unused classical register"
    ):
        sg.from_measurements([result.join_data().get_counts() for result in results])


def test_pennylane_counts():
    import pennylane as qml

    @qml.set_shots(300)
    @qml.qnode(qml.device("default.qubit", wires=3, seed=0))
    def circuit(label):
        qml.H(0)
        qml.CNOT([0, 1])
        for wire, basis in enumerate(label):
            getattr(qml, basis)(wire).compute_diagonalizing_gates(wire)
        return qml.counts()

    counts = {"".join(label): circuit("".join(label)) for label in itertools.product("XYZ", repeat=3)}
    assert_bell_and_spectator(sg.from_measurements(counts, bit_order="big"), 0.01)
    with pytest.warns(UserWarning, match="PennyLane's, which need bit_order='big'"):
        sg.from_measurements(counts)


def test_pennylane_states_and_shadows():
    import pennylane as qml

    angles = np.random.default_rng(0).uniform(0, np.pi, (2, 4))

    @qml.qnode(qml.device("default.qubit", wires=4, seed=0))
    def circuit(measurement):
        for layer in angles:
            for wire, angle in enumerate(layer):
                qml.RY(angle, wire)
            for wire in range(3):
                qml.CNOT([wire, wire + 1])
        return measurement()

    exact = sg.from_state(circuit(qml.state))
    assert_purities(exact, lambda region: circuit(lambda: qml.purity(region)))

    count = 4000
    bits, recipes = qml.set_shots(circuit, count)(lambda: qml.classical_shadow(range(4), seed=1))
    data, shadow = sg.from_measurements(bits, bases=recipes), qml.ClassicalShadow(bits, recipes)
    for combined in (np.array([bits, recipes]), shadow):
        assert sg.from_measurements(combined).digest() == data.digest()

    def purity(region):
        # The square of the mean snapshot pairs each snapshot with itself too, which gives 5 for each qubit.
        mean = shadow.global_snapshots(wires=region).mean(axis=0)
        return (count * np.vdot(mean, mean).real - 5 ** len(region)) / (count - 1)

    assert_purities(data, purity)
    assert (np.abs(data.purities - exact.readings(data.masks).purities) < 5 * data.errors).all()


@pytest.mark.parametrize(("bond", "cyclic"), [(2, False), (5, False), (2, True)])
def test_quimb(bond, cyclic):
    import quimb.tensor as qtn
    import qutip

    mps = qtn.MPS_rand_state(7, bond, dtype="complex128", cyclic=cyclic, seed=0)
    mps.permute_arrays("prl")
    vector = np.asarray(mps.to_dense())
    state = qutip.Qobj(vector, dims=[[2] * 7, [1]]).unit()
    for data in (sg.from_mps(mps, periodic=cyclic), sg.from_state(mps.to_dense())):
        assert_purities(data, lambda region: state.ptrace(region).purity())


@pytest.mark.parametrize(("bond", "cyclic"), [(2, False), (3, False), (2, True)])
def test_quimb_arrays_need_their_axis_order(bond, cyclic):
    import quimb.tensor as qtn

    mps = qtn.MPS_rand_state(6, bond, cyclic=cyclic, seed=0)
    with pytest.raises(ValueError, match="axis_order='lrp'"):
        sg.from_mps(mps.arrays, periodic=cyclic)
    data = sg.from_mps(mps.arrays, periodic=cyclic, axis_order="lrp")
    assert_allclose(data.purities, sg.from_state(mps.to_dense(), periodic=cyclic).purities, rtol=1e-9)


def test_quimb_after_gates():
    import quimb.tensor as qtn

    mps, gate = (
        qtn.MPS_computational_state("01001"),
        np.linalg.qr(np.arange(16.0).reshape(4, 4) ** 2 + np.eye(4)).Q,
    )
    for contract in (False, True):
        with pytest.raises(ValueError, match="lazy gate"):
            sg.from_mps(mps.gate(gate, (1, 3), contract=contract))
    mps = mps.gate(gate[:2, :2], 1, contract=True)
    assert_allclose(
        sg.from_mps(mps).purities, sg.from_state(mps.to_dense(), periodic=False).purities, rtol=1e-9
    )


def test_quimb_on_a_long_chain():
    import quimb.tensor as qtn

    mps = qtn.MPS_rand_state(30, 4, seed=0)
    data = sg.from_mps(mps, max_regions=1)
    for region in ([3, 4, 5], [2, 11, 27], [0, 14, 15, 29]):
        rho = mps.partial_trace_to_mpo(region).to_dense()
        assert_allclose(data.purity(region), np.trace(rho @ rho).real, rtol=1e-9)


@pytest.mark.filterwarnings("ignore:inefficient")
def test_tenpy():
    from tenpy.networks.mps import MPS
    from tenpy.networks.site import SpinHalfSite

    sites = [SpinHalfSite(conserve="Sz")] * 10
    mps = MPS.from_singlets(sites[0], 10, [(0, 3), (1, 8), (2, 4), (5, 6), (7, 9)], unit_cell_width=10)
    mps = mps.add(MPS.from_product_state(sites, ["up", "down"] * 5, unit_cell_width=10), 1, 0.7j)
    mps.convert_form(["A"] * 4 + ["B"] * 6)
    data = sg.from_mps(mps)
    assert_allclose(
        [data.entropy(range(cut)) for cut in range(1, 10)], mps.entanglement_entropy(n=2), rtol=1e-9
    )
    for region in ([2, 3, 4], [0, 1, 5, 8], [1, 4, 7]):
        assert_allclose(data.entropy(region), mps.entanglement_entropy_segment2(region, n=2), rtol=1e-9)

    with pytest.raises(ValueError, match="finite"):
        sg.from_mps(MPS.from_product_state(sites[:2], ["up", "down"], bc="infinite", unit_cell_width=2))


def build_tenpy_heisenberg_chain(sites, **options):
    from tenpy.models.spins import SpinModel

    return SpinModel({"L": sites, "S": 0.5, "Jx": 1, "Jy": 1, "Jz": 1, "conserve": "Sz"} | options)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_tenpy_dmrg_on_a_folded_ring_against_exact_diagonalization():
    from tenpy.algorithms import dmrg
    from tenpy.networks.mps import MPS

    model = build_tenpy_heisenberg_chain(12, bc_x="periodic", order="folded")
    mps = MPS.from_product_state(model.lat.mps_sites(), ["up", "down"] * 6, unit_cell_width=12)
    dmrg.run(mps, model, {"trunc_params": {"chi_max": 100}, "mixer": True, "max_sweeps": 8})
    exact = sg.from_state(ground_state(xxz_hamiltonian(12)), max_regions=1)
    data = sg.from_mps(mps, periodic=True, site_order="folded", max_bond=12, max_regions=150)
    assert (np.abs(data.purities - exact.readings(data.masks).purities) <= data.errors).all()
    assert np.median(data.errors / data.purities) < 0.1
    assert data.symmetry == exact.symmetry


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_tenpy_purification():
    from tenpy.algorithms.purification import PurificationTEBD
    from tenpy.models.model import NearestNeighborModel
    from tenpy.networks.purification_mps import PurificationMPS

    model = NearestNeighborModel.from_MPOModel(build_tenpy_heisenberg_chain(12))
    mps = PurificationMPS.from_infiniteT(model.lat.mps_sites(), unit_cell_width=12)
    PurificationTEBD(mps, model, {"trunc_params": {"chi_max": 24}, "dt": 0.25}).run_imaginary(1)
    mps.canonical_form()
    data = sg.from_mps(mps, max_regions=1)
    assert data.chain.describe() == "mixed open chain of 12 sites"
    for segment in ([0], [0, 1, 2], [0, 3]):
        entropies = mps.entanglement_entropy_segment(segment, first_site=[0, 5], n=2, legs="p")
        _, purities, errors = data.readings(data.chain.masks([segment, np.add(segment, 5)]))
        assert (np.abs(purities - np.exp(-entropies)) <= errors).all()
        assert errors.max() < 1e-4


def test_the_recipes_in_the_manual():
    "The page marks this block as slow, so that it runs here, where its libraries are loaded."
    page = (Path(__file__).parents[1] / "docs" / "sources.md").read_text(encoding="utf-8")
    (code,) = re.findall(r"<!-- slow -->\n```python\n(.*?)```", page, re.DOTALL)
    exec(code, names := {"np": np, "sg": sg})
    assert len(names["theirs"]) == 5
