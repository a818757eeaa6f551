with earned as (
    select bike_id, sum(charge_eur) as earned_eur from {{ ref('int_ride_charges') }} group by bike_id
),
repaired as (
    select bike_id, sum(cost_eur) as repairs_eur from {{ ref('stg_repairs') }} group by bike_id
)
select bike_id, round(earned_eur - coalesce(repairs_eur, 0), 2) as margin_eur
from earned
left join repaired using (bike_id)
