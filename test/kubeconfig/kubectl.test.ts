// These files declare the tests. They are run as one, so that they share a control plane.
import './credentials.ts';
import './exec-plugin.ts';
import './files.ts';
import { useControlPlane } from './harness.ts';
import './proxy.ts';

useControlPlane();
