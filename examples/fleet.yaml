# yaml-language-server: $schema=../fleet.schema.json
# A made-up fleet, for trying steward without a Google Cloud account. "--fleet example" reads this file.
# docs/fleet-file.md describes every key.

versions: [1.33.5-gke.1162000, 1.33.4-gke.1350000]
endOfSupport:
  '1.33': { standard: 2027-08-03, extended: 2028-06-03 }

clusters:
  - id: example-dev/europe-west1-b/toyshop-dev
    labels: { env: dev }
    version: 1.33.4-gke.1350000
    pools:
      - { name: system, nodes: 1, machineType: e2-standard-2 }
      - { name: apps, nodes: 4, machineType: e2-standard-4 }
    workloads:
      - { name: toyshop/cart, replicas: 2, pool: apps }
      - { name: toyshop/checkout, replicas: 4, pool: apps, failsOn: 1.33.5-gke.1162000 }
      - { name: pr-101/preview, replicas: 1 }
    namespaces:
      - { name: pr-101, age: 2d }
      - { name: pr-102, age: 9d, annotations: { steward/protect: 'true' } }

  - id: example-staging/europe-west1/toyshop-staging
    labels: { env: staging }
    version: 1.33.4-gke.1350000
    pools:
      - { name: system, nodes: 1, machineType: e2-standard-2 }
      - { name: apps, nodes: 2, machineType: n2-standard-8 } # in each of the region's three zones
    workloads:
      - { name: toyshop/cart, replicas: 3, pool: apps }
      - { name: toyshop/checkout, replicas: 3, pool: apps, failsOn: 1.33.5-gke.1162000 }
      - { name: toyshop/restock, schedule: 0 2 * * *, pool: system }
    namespaces:
      - { name: pr-release, age: 1d, annotations: { steward/ttl: 60d } }

  - id: example-prod/us-east1/toyshop-prod
    labels: { env: prod }
    version: 1.33.4-gke.1350000
    maintenance: { daily: '07:00' }
    pools:
      - { name: web, nodes: 3, machineType: n2-standard-8 }
    workloads:
      - { name: toyshop/cart, replicas: 6, cpu: 1, budget: { maxUnavailable: 25% } }
      - { name: toyshop/checkout, replicas: 6, cpu: 1, failsOn: 1.33.5-gke.1162000 }
