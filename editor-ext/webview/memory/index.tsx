// The Memory view: what a launch keeps in shared memory, tensor memory and registers, against the target's limits.
import { useLaunch } from "../anatomy/parts";
import type { About } from "../anatomy/types";
import { mount, type ViewProps } from "../shared";
import { Registers } from "./Registers";
import { Shared } from "./Shared";
import { Tensor } from "./Tensor";
import type { Memory } from "./types";
import "./memory.css";

function View({ data, caret }: ViewProps<About<Memory>>) {
  const { index, launch, toolbar } = useLaunch(data, caret);
  const figures = data.kernel.stale ? undefined : data.kernel.launches[index];
  return (
    <>
      {toolbar(figures?.label)}
      {launch && (
        <div class="tw-body">
          <Shared map={launch} figures={figures} caret={caret} />
          <Tensor map={launch} caret={caret} />
          <Registers map={launch} figures={figures} caret={caret} />
        </div>
      )}
    </>
  );
}

mount(View);
