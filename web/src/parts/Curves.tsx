// A campaign's loss, accuracy and speed.
import type { ComponentChildren, VNode } from "preact";

import type { Loaded } from "../api";
import { compact } from "../format";
import type { Curves } from "../types";
import { Pending } from "./basics";
import { Chart } from "./Chart";

interface Props {
  loaded: Loaded<Curves>;
  counted: string;
  children: ComponentChildren;
}

export function CurveCharts({ loaded, counted, children }: Props): VNode {
  if (!loaded.data) return <Pending of={loaded} />;
  const { training, held_out: tested } = loaded.data;
  if (training.round.length === 0)
    return <p class="empty">The curves begin with the first round. You could be the one to start it.</p>;
  const losses = [
    { label: "Tested", rounds: tested.round, values: tested.loss },
    { label: "In training", rounds: training.round, values: training.loss, faint: true },
  ];
  const speed = { label: "A second", rounds: training.round, values: training.tokens_per_second };
  return (
    <>
      <Chart
        title="Loss"
        note="How wrong it is. Lower is better"
        lines={losses}
        say={(value) => String(Number(value.toPrecision(3)))}
      />
      <div class="pair">
        {tested.accuracy.some((each) => each !== null) && (
          <Chart
            title="Accuracy"
            note="How often it is right. Higher is better"
            say={(value) => `${Number((100 * value).toFixed(1))}%`}
            lines={[{ label: "Tested", rounds: tested.round, values: tested.accuracy }]}
          />
        )}
        {speed.values.some((each) => each !== null) && (
          <Chart
            title="Speed"
            note={`How many ${counted}s the crowd gets through`}
            lines={[speed]}
            say={compact}
            fromZero
          />
        )}
      </div>
      <p class="muted">{children}</p>
    </>
  );
}
