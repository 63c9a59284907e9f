"""One MuJoCo MJX step of a four-legged robot that stands on a floor."""

import jax
import mujoco
import numpy as np
from mujoco import mjx

from examples.libraries.exporting import export

CORNERS = [(1, 1), (1, -1), (-1, 1), (-1, -1)]

LEG = """
<body pos="{x}e-1 {y}e-1 0">
  <joint name="hip{index}" axis="0 0 1" range="-30 30"/>
  <geom type="capsule" size="0.04" fromto="0 0 0 {x}e-1 {y}e-1 0"/>
  <body pos="{x}e-1 {y}e-1 0">
    <joint name="knee{index}" axis="{y} {minus_x} 0" range="-45 45"/>
    <geom type="capsule" size="0.04" fromto="0 0 0 {x}e-1 {y}e-1 -0.25"/>
  </body>
</body>"""

ROBOT = """
<mujoco>
  <option timestep="0.005" iterations="10" ls_iterations="10"/>
  <default>
    <joint damping="1" armature="0.1"/>
    <geom conaffinity="0"/>
  </default>
  <worldbody>
    <geom type="plane" size="5 5 0.1" conaffinity="1"/>
    <body pos="0 0 0.285"><freejoint/><geom size="0.15"/>{legs}</body>
  </worldbody>
  <actuator>{motors}</actuator>
</mujoco>"""


def describe_robot() -> str:
    legs = [LEG.format(index=i, x=x, y=y, minus_x=-x) for i, (x, y) in enumerate(CORNERS)]
    joints = [f"{name}{index}" for index in range(len(CORNERS)) for name in ("hip", "knee")]
    motors = [f'<motor joint="{joint}" gear="10"/>' for joint in joints]
    return ROBOT.format(legs="".join(legs), motors="".join(motors))


if __name__ == "__main__":
    robot = mujoco.MjModel.from_xml_string(describe_robot())
    model = mjx.put_model(robot)
    blank = mjx.make_data(robot)

    def step(positions: jax.Array, velocities: jax.Array, controls: jax.Array) -> list[jax.Array]:
        data = mjx.step(model, blank.replace(qpos=positions, qvel=velocities, ctrl=controls))
        return [data.qpos, data.qvel]

    random = np.random.default_rng(0)
    export(step, robot.qpos0, random.normal(0, 0.1, robot.nv), random.uniform(-1, 1, robot.nu))
