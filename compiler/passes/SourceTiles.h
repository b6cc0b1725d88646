// An editor shows what the tiles that are being typed cost, so its compiles do not resize them. Callers need no MLIR.
#pragma once

namespace tw::passes {

/// From now on this process compiles as with `resize=0`, and notes which tiles a build would take. Call it at the
/// start.
void keepSourceTiles();
bool keepsSourceTiles();

} // namespace tw::passes
