import { access } from './access.ts';
import { attention } from './attention.ts';
import { cleanup } from './cleanup.ts';
import { engine } from './engine.ts';
import { moves } from './moves.ts';
import { recovery } from './recovery.ts';
import { resize } from './resize.ts';
import { rollout } from './rollout.ts';
import { rotation } from './rotation.ts';
import { savings } from './savings.ts';
import { settings } from './settings.ts';
import { upgrade } from './upgrade.ts';

export const MUTANTS = [
  engine,
  access,
  attention,
  resize,
  savings,
  cleanup,
  upgrade,
  rollout,
  rotation,
  settings,
  moves,
  recovery,
].flat();
