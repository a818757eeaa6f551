-- A ride counts for the district in which it starts.
select stations.district, round(sum(charges.charge_eur), 2) as revenue_eur
from {{ ref('int_ride_charges') }} as charges
join {{ ref('stg_stations') }} as stations on stations.station_id = charges.from_station
group by stations.district
